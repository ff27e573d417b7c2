#include "jail/fs/plan.h"

#include <string.h>

#include "jail/error.h"
#include "jail/fs/system.h"

static void
step_free(void *data)
{
    Step *step = data;
    g_free(step->target);
    g_free(step->source);
    g_free(step);
}

Step *
plan_add(GPtrArray *plan, StepKind kind, const char *target, const char *source)
{
    Step *step = g_new(Step, 1);
    *step = (Step){.kind = kind, .target = g_strdup(target), .source = g_strdup(source)};
    g_ptr_array_add(plan, step);
    return step;
}

static bool
is_mount(const Step *step)
{
    return step->kind == STEP_READ || step->kind == STEP_WRITE;
}

/* The Step that decides what is at @path inside: the deepest at or above it, and of equals the
 * last. NULL if it lies on the bare root. */
static const Step *
find_holder(const GPtrArray *plan, const char *path)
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

static bool
check_grant(const Policy *policy, const Grant *grant, GError **error)
{
    const char *exposed =
        grant->kind == GRANT_OWN ? NULL : policy_find_exposed(policy, grant->source);
    if (exposed != NULL) {
        g_set_error(error, JAIL_ERROR, 0,
                    "%s cannot be in a Jail, since that would expose %s. Use another folder.",
                    grant->source, exposed);
        return false;
    }
    return true;
}

/* A writable /etc or /tmp would take the place of the Jail's own, and show the host's sockets. */
static bool
check_room(const GPtrArray *plan, unsigned system_steps, const Grant *grant, GError **error)
{
    bool fits =
        !path_is_within(grant->target, "/proc") && !path_is_within(grant->target, "/sys") &&
        (!path_is_within(grant->target, "/dev") || g_str_has_prefix(grant->target, "/dev/shm/"));
    for (unsigned i = 0; fits && i < system_steps; i++)
        fits = !path_is_within(((const Step *)plan->pdata[i])->target, grant->target);

    if (!fits)
        g_set_error(error, JAIL_ERROR, 0,
                    "%s belongs to the system, and cannot be writable in a Jail. Use a folder of "
                    "your own.",
                    grant->target);
    return fits;
}

static bool
add_writable(GPtrArray *plan, const Policy *policy, GError **error)
{
    unsigned system_steps = plan->len;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (!check_grant(policy, grant, error))
            return false;
        if (grant->kind == GRANT_READ)
            continue;
        if (!check_room(plan, system_steps, grant, error))
            return false;
        plan_add(plan, STEP_WRITE, grant->target, grant->source)->pinned = true;
    }
    return true;
}

/* Nothing is ever made inside a mount: that would write to the host. What lies in one at its own
 * path is there already.  */
static bool
is_needed(const GPtrArray *plan, const char *target)
{
    const Step *holder = find_holder(plan, target);
    if (holder != NULL && holder->kind != STEP_EMPTY && holder->kind != STEP_DEV)
        return false;
    return holder == NULL || !g_str_equal(holder->target, target);
}

/* Whether the plan has something at or below @target. Grants count only if @any. */
static bool
covers(const GPtrArray *plan, const char *target, bool any)
{
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if ((any || !step->pinned) && path_is_within(step->target, target))
            return true;
    }
    return false;
}

static int
compare_grants(const void *a, const void *b)
{
    return strcmp((*(const Grant *const *)a)->target, (*(const Grant *const *)b)->target);
}

static void
add_readable(GPtrArray *plan, const Policy *policy)
{
    g_autoptr(GPtrArray) grants = g_ptr_array_new();
    g_ptr_array_extend(grants, policy->grants, NULL, NULL);
    g_ptr_array_sort(grants, compare_grants);

    for (unsigned i = 0; i < grants->len; i++) {
        const Grant *grant = grants->pdata[i];
        if (grant->kind == GRANT_READ && is_needed(plan, grant->target) &&
            !covers(plan, grant->target, false))
            plan_add(plan, STEP_READ, grant->target, grant->source)->pinned = true;
    }
    for (unsigned i = 0; i < policy->links->len; i++) {
        const Link *link = policy->links->pdata[i];
        if (is_needed(plan, link->path) && !covers(plan, link->path, true))
            plan_add(plan, STEP_LINK, link->path, link->text);
    }
}

static bool
is_writable(const GPtrArray *plan, const char *path)
{
    const Step *holder = find_holder(plan, path);
    return holder != NULL && holder->kind == STEP_WRITE &&
           g_str_equal(holder->source, holder->target);
}

/* A mount point cannot be renamed or removed, but a directory above it can. So each of those
 * becomes a mount point too. */
static void
pin_parents(GPtrArray *plan, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!is_writable(plan, parent))
        return;
    if (!g_str_equal(find_holder(plan, parent)->target, parent))
        plan_add(plan, STEP_WRITE, parent, parent)->pinned = true;
    pin_parents(plan, parent);
}

static bool
add_lock(GPtrArray *plan, const char *path, GError **error)
{
    g_autoptr(Trace) trace = path_trace(path);
    for (unsigned i = 0; i < trace->links->len; i++) {
        const Link *link = trace->links->pdata[i];
        if (is_writable(plan, link->path)) {
            g_set_error(error, JAIL_ERROR, 0,
                        "%s must be read-only in a Jail, which could replace the link %s on the "
                        "way to it. Put the real thing in the link's place.",
                        path, link->path);
            return false;
        }
    }
    if (!is_writable(plan, trace->real))
        return true;
    if (!trace->exists) {
        g_set_error(error, JAIL_ERROR, 0,
                    "%s must be read-only in a Jail, which could create it. Create it first.",
                    path);
        return false;
    }
    plan_add(plan, STEP_READ, trace->real, trace->real)->pinned = true;
    pin_parents(plan, trace->real);
    return true;
}

static void
add_masks(GPtrArray *plan, const Policy *policy)
{
    for (unsigned i = 0; i < policy->masked->len; i++) {
        const char *path = policy->masked->pdata[i];
        const Step *holder = find_holder(plan, path);
        if (holder != NULL && is_mount(holder) && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
            plan_add(plan, STEP_MASK, path, NULL);
            pin_parents(plan, path);
        }
    }
}

/* Grants were checked. The system's own trees may still hold something hidden. */
static void
cover_hidden(GPtrArray *plan, const Policy *policy)
{
    for (unsigned i = 0; i < policy->hidden->len; i++) {
        const char *hidden = policy->hidden->pdata[i];
        const Step *holder = find_holder(plan, hidden);
        if (holder != NULL && is_mount(holder) && g_file_test(hidden, G_FILE_TEST_IS_DIR))
            plan_add(plan, STEP_EMPTY, hidden, NULL);
    }
}

static int
compare_steps(const void *a, const void *b)
{
    return strcmp((*(const Step *const *)a)->target, (*(const Step *const *)b)->target);
}

GPtrArray *
plan_new(const Policy *policy, const char *init_program, GError **error)
{
    g_autoptr(GPtrArray) plan = g_ptr_array_new_with_free_func(step_free);
    system_add_steps(plan, policy);
    if (!g_str_equal(policy->home, "/") && !covers(plan, policy->home, false))
        plan_add(plan, STEP_EMPTY, policy->home, NULL);
    plan_add(plan, STEP_COPY, PLAN_INIT_PATH, init_program);
    if (policy->post != NULL)
        plan_add(plan, STEP_READ, POLICY_POST_PATH, policy->post);
    if (policy->may_browse)
        plan_add(plan, STEP_LINK, POLICY_BROWSER_DIRECTORY "/xdg-open", PLAN_INIT_PATH);
    for (unsigned i = 0; i < policy->texts->len; i++) {
        const Link *file = policy->texts->pdata[i];
        plan_add(plan, STEP_TEXT, file->path, file->text);
    }
    cover_hidden(plan, policy);

    if (!add_writable(plan, policy, error))
        return NULL;
    add_readable(plan, policy);
    for (unsigned i = 0; i < policy->locked->len; i++)
        if (!add_lock(plan, policy->locked->pdata[i], error))
            return NULL;

    add_masks(plan, policy);
    g_ptr_array_sort(plan, compare_steps); /* stable: of equals, the last ends on top */
    return g_steal_pointer(&plan);
}
