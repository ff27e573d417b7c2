#include "jail/policy/steps.h"

#include <string.h>

#include "jail/sys/path.h"

static void
step_free(void *data)
{
    Step *step = data;
    if (step == NULL) /* it has gone to another plan */
        return;
    g_free(step->target);
    g_free(step->source);
    g_free(step);
}

GPtrArray *
steps_new(void)
{
    return g_ptr_array_new_with_free_func(step_free);
}

Step *
steps_add(GPtrArray *plan, StepKind kind, const char *target, const char *source)
{
    Step *step = g_new(Step, 1);
    *step = (Step){kind, g_strdup(target), g_strdup(source), .fd = -1};
    g_ptr_array_add(plan, step);
    return step;
}

static int
compare_steps(const void *a, const void *b)
{
    return strcmp((*(const Step *const *)a)->target, (*(const Step *const *)b)->target);
}

void
steps_sort(GPtrArray *plan)
{
    g_ptr_array_sort(plan, compare_steps);
}

const Step *
steps_find_holder(const GPtrArray *plan, const char *path)
{
    const Step *holder = NULL;
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (path_is_within(path, step->target) &&
            (holder == NULL || strlen(step->target) >= strlen(holder->target)))
            holder = step;
    }
    return holder;
}

bool
step_is_mount(const Step *step)
{
    return step->kind == STEP_READ || step->kind == STEP_WRITE;
}
