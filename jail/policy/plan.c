#include "jail/policy/plan.h"

#include <string.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/policy/system.h"
#include "jail/sys/host.h"
#include "jail/sys/loader.h"

unsigned
plan_mode_of(const Step *step)
{
    bool is_program = step->kind == STEP_LOADER || g_str_equal(step->target, PLAN_INIT_PATH) ||
                      path_is_within(step->target, POLICY_BIN_PATH) ||
                      path_is_within(step->target, POLICY_LIBEXEC_PATH);
    return is_program ? 0755 : g_str_equal(step->target, GUARD_CLOSED_FILE) ? 0 : 0644;
}

static bool
check_grant(const Policy *policy, const Grant *grant, GError **error)
{
    const char *exposed =
        grant->kind == GRANT_OWN || grant->kind == GRANT_HOME || grant->kind == GRANT_COPY
            ? NULL
            : policy_find_exposed(policy, grant->source);
    return exposed == NULL ||
           fail_with(error,
                     "%s cannot be in a Jail, since that would expose %s. Use another folder.",
                     grant->source, exposed);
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

    fits &= !path_is_within(grant->target, "/.slop") &&
            !path_is_within(LAUNCH_DIR_INSIDE, grant->target) &&
            (!grant->is_asked || !path_is_within(grant->target, "/run/slop"));
    return fits ||
           fail_with(
               error,
               "%s belongs to the system, and cannot be %s in a Jail. Use a folder of your own.",
               grant->target, grant->kind == GRANT_SHOW ? "replaced" : "writable");
}

/* The guard keeps the git directory read-only as a whole, but for the worktrees in it. */
static bool
is_gits_own(const Policy *policy, const char *path)
{
    const char *git = policy->guard.git_directory, *project = policy->guard.project;
    return git != NULL && project != NULL && path_is_within(path, git) && !g_str_equal(path, git) &&
           !(path_is_within(project, git) && path_is_within(path, project)) &&
           strstr(path, "/" GUARD_WORKTREES) == NULL;
}

#define MOUNT_REFUSAL "cannot mount %s, since %s is %s. Leave the mount out."

/* What is denied or read-only wins over a mount that the user asks for. */
static bool
check_asked(const Policy *policy, const Grant *grant, GError **error)
{
    if (path_set_covers(policy->closed, grant->source))
        return fail_with(
            error,
            "cannot mount %s, since it was another Account's when the launch began. Launch again.",
            grant->source);
    const GPtrArray *const lists[] = {policy->masked, policy->locked};
    for (size_t list = 0; list < (grant->kind == GRANT_WRITE ? 2 : 1); list++) {
        for (unsigned i = 0; i < lists[list]->len; i++) {
            const char *path = lists[list]->pdata[i];
            g_autofree char *real = list == 0 ? g_strdup(path) : path_real(path);
            if (path_is_within(grant->source, real))
                return fail_with(error, MOUNT_REFUSAL, grant->source, real,
                                 list == 0 ? "denied" : "read-only");
        }
    }
    return grant->kind != GRANT_WRITE || !is_gits_own(policy, grant->source) ||
           fail_with(error, MOUNT_REFUSAL, grant->source, policy->guard.git_directory, "read-only");
}

/* Its mount point would have to be made on the host, unless it is there by being the same path. */
static bool
check_place(const GPtrArray *plan, const Grant *grant, GError **error)
{
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (!step_is_mount(step) || !path_is_within(grant->target, step->target))
            continue;
        g_autofree char *there =
            g_build_filename(step->source, grant->target + strlen(step->target), NULL);
        if (!g_str_equal(there, grant->source))
            return fail_with(
                error, "cannot mount %s at %s, which lies in the mount %s. Choose another target.",
                grant->source, grant->target, step->target);
    }
    return true;
}

static bool
add_required(GPtrArray *plan, const Policy *policy, GError **error)
{
    unsigned system_steps = plan->len;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (!check_grant(policy, grant, error) ||
            (grant->is_asked && !check_asked(policy, grant, error)))
            return false;
        if (grant->kind == GRANT_READ || grant->kind == GRANT_HOME)
            continue;
        if (!check_room(plan, system_steps, grant, error))
            return false;
        steps_add(plan,
                  grant->kind == GRANT_WRITE || grant->kind == GRANT_OWN ? STEP_WRITE : STEP_READ,
                  grant->target, grant->source)
            ->pinned = true;
    }

    for (unsigned i = 0; i < policy->grants->len; i++)
        if (((const Grant *)policy->grants->pdata[i])->is_asked &&
            !check_place(plan, policy->grants->pdata[i], error))
            return false;
    return true;
}

/* Nothing is ever made inside a mount: that would write to the host. What lies in one at its own
 * path is there already. */
static bool
is_needed(const GPtrArray *plan, const char *target)
{
    const Step *holder = steps_find_holder(plan, target);
    if (holder != NULL && holder->kind != STEP_EMPTY && holder->kind != STEP_FOLDER)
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

/* Root's Jail has of the system only what is public. If @path lies in a folder that is not, an
 * empty one takes that folder's place, so that something can be put there. Returns whether @path
 * itself is what the Jail lacks. */
static bool
make_way(GPtrArray *plan, const char *path)
{
    const Step *holder = getuid() == 0 ? steps_find_holder(plan, path) : NULL;
    g_autofree char *closed =
        holder != NULL && holder->is_roots ? system_find_root_only(path) : NULL;
    if (closed != NULL && !g_str_equal(closed, path))
        steps_add(plan, STEP_EMPTY, closed, NULL);
    return g_strcmp0(closed, path) == 0;
}

static void
make_ways(GPtrArray *plan)
{
    for (unsigned i = 0; getuid() == 0 && i < plan->len; i++) {
        g_autofree char *parent = g_path_get_dirname(((const Step *)plan->pdata[i])->target);
        if (make_way(plan, parent))
            steps_add(plan, STEP_EMPTY, parent, NULL);
    }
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
        if (grant->kind == GRANT_READ &&
            (make_way(plan, grant->target) || is_needed(plan, grant->target)) &&
            !covers(plan, grant->target, false))
            steps_add(plan, STEP_READ, grant->target, grant->source)->pinned = true;
    }
    for (unsigned i = 0; i < policy->links->len; i++) {
        const Link *link = policy->links->pdata[i];
        make_way(plan, link->path);
        if (is_needed(plan, link->path) && !covers(plan, link->path, true))
            steps_add(plan, STEP_LINK, link->path, link->text);
    }
}

/* Where the Jail has the host's @path: anywhere, or only where it is @writable. */
static GStrv
find_targets(const GPtrArray *plan, const char *path, bool writable)
{
    g_autoptr(GStrvBuilder) targets = g_strv_builder_new();
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        if (!(writable ? step->kind == STEP_WRITE : step_is_mount(step)) ||
            !path_is_within(path, step->source))
            continue;
        g_autofree char *target = g_build_filename(step->target, path + strlen(step->source), NULL);
        if (steps_find_holder(plan, target) == step)
            g_strv_builder_add(targets, target);
    }
    return g_strv_builder_end(targets);
}

/* A mount point cannot be renamed or removed, but a directory above it can. So each of those
 * becomes a mount point too. */
static void
pin_parents(GPtrArray *plan, const char *target)
{
    g_autofree char *parent = g_path_get_dirname(target);
    const Step *holder = steps_find_holder(plan, parent);
    if (holder == NULL || holder->kind != STEP_WRITE)
        return;

    g_autofree char *source =
        g_build_filename(holder->source, parent + strlen(holder->target), NULL);
    if (!g_str_equal(holder->target, parent))
        steps_add(plan, STEP_WRITE, parent, source)->pinned = true;
    pin_parents(plan, parent);
}

static bool
add_lock(GPtrArray *plan, const char *path, GError **error)
{
    g_autoptr(Trace) trace = path_trace(path);
    for (unsigned i = 0; i < trace->links->len; i++) {
        const Link *link = trace->links->pdata[i];
        g_auto(GStrv) writable = find_targets(plan, link->path, true);
        if (*writable != NULL)
            return fail_with(
                error,
                "%s must be read-only in a Jail, which could replace the link %s on the way to it. Put the real thing in the link's place.",
                path, link->path);
    }

    g_auto(GStrv) targets = find_targets(plan, trace->real, true);
    if (*targets != NULL && !trace->exists)
        return fail_with(
            error, "%s must be read-only in a Jail, which could create it. Create it first.", path);

    /* What was pinned below it for an earlier lock is locked too. */
    for (char **target = targets; *target != NULL; target++) {
        for (unsigned i = 0; i < plan->len; i++) {
            Step *step = plan->pdata[i];
            if (step->kind == STEP_WRITE && path_is_within(step->target, *target) &&
                path_is_within(step->source, trace->real))
                step->kind = STEP_READ;
        }
        if (!g_str_equal(steps_find_holder(plan, *target)->target, *target))
            steps_add(plan, STEP_READ, *target, trace->real)->pinned = true;
        pin_parents(plan, *target);
    }
    return true;
}

/* The Policy's texts at or below a masked @target take its place. */
static void
add_mask(GPtrArray *plan, const Policy *policy, const char *target, bool is_folder)
{
    Step *mask = steps_add(plan, is_folder ? STEP_COVER : STEP_MASK, target, NULL);
    for (unsigned i = 0; i < policy->texts->len; i++) {
        const Link *file = policy->texts->pdata[i];
        if (!path_is_within(file->path, target) || is_folder == g_str_equal(file->path, target))
            continue;
        mask->kind = is_folder ? STEP_EMPTY : STEP_OVERLAY;
        if (is_folder)
            steps_add(plan, STEP_TEXT, file->path, file->text);
        else if (mask->source == NULL)
            mask->source = g_strdup(file->text);
    }
}

static void
add_masks(GPtrArray *plan, const Policy *policy)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < plan->len; i++)
        if (step_is_mount(plan->pdata[i]))
            g_ptr_array_add(sources, g_strdup(((const Step *)plan->pdata[i])->source));

    g_autoptr(GPtrArray) paths = policy_list_masked(policy, sources);
    for (unsigned i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_auto(GStrv) targets = find_targets(plan, path, false);
        for (char **target = targets; *target != NULL && g_file_test(path, G_FILE_TEST_EXISTS);
             target++) {
            for (unsigned j = plan->len; j-- > 0;)
                if (path_is_within(((const Step *)plan->pdata[j])->target, *target))
                    g_ptr_array_remove_index(plan, j);
            add_mask(plan, policy, *target, g_file_test(path, G_FILE_TEST_IS_DIR));
            pin_parents(plan, *target);
        }
    }
}

/* A text keeps out a grant above it. One that is to take a mask's place must not. */
static void
add_texts(GPtrArray *plan, const Policy *policy, bool masked)
{
    for (unsigned i = 0; i < policy->texts->len; i++) {
        const Link *file = policy->texts->pdata[i];
        if (is_needed(plan, file->path) && policy_is_masked(policy, file->path) == masked)
            steps_add(plan, STEP_TEXT, file->path, file->text);
    }
}

/* Other grants were checked. The home and the system's trees may still hold something hidden. */
static void
cover_hidden(GPtrArray *plan, const Policy *policy)
{
    for (unsigned i = 0; i < policy->hidden->len; i++) {
        const char *hidden = policy->hidden->pdata[i];
        const Step *holder = steps_find_holder(plan, hidden);
        if (holder != NULL && step_is_mount(holder) && g_file_test(hidden, G_FILE_TEST_IS_DIR)) {
            steps_add(plan, STEP_EMPTY, hidden, NULL);
            pin_parents(plan, hidden);
        }
    }
}

static void
add_home(GPtrArray *plan, const Policy *policy)
{
    if (g_str_equal(policy->home, "/") || covers(plan, policy->home, false))
        return;
    bool is_hosts = false;
    for (unsigned i = 0; i < policy->grants->len; i++)
        is_hosts |= ((const Grant *)policy->grants->pdata[i])->kind == GRANT_HOME;
    if (is_hosts)
        steps_add(plan, STEP_WRITE, policy->home, policy->home)->pinned = true;
    else
        steps_add(plan, STEP_EMPTY, policy->home, NULL);
}

static void
add_own_program(GPtrArray *plan, const char *target, const char *init_program)
{
    if (target == NULL || !path_is_within(target, POLICY_LIBEXEC_PATH) || !is_needed(plan, target))
        return;
    g_autofree char *libexec = g_path_get_dirname(init_program);
    g_autofree char *source = g_strconcat(libexec, strrchr(target, '/'), NULL);
    steps_add(plan, STEP_COPY, target, source);
}

static void
add_own_programs(GPtrArray *plan, const Policy *policy, const char *init_program)
{
    add_own_program(plan, policy->program, init_program);
    add_own_program(plan, policy->prelude, init_program);
    if (policy->programs.is_closed || policy->programs.hidden->len > 0)
        add_own_program(plan, POLICY_BLOCKED_PATH, init_program);
    for (unsigned i = 0; i < policy->links->len; i++)
        add_own_program(plan, ((const Link *)policy->links->pdata[i])->text, init_program);
}

static void
add_loaders(GPtrArray *plan, const Policy *policy, const char *init_program)
{
    const GPtrArray *allowed = policy->programs.allowed;
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i <= allowed->len; i++) {
        char *name = loader_find(i < allowed->len ? allowed->pdata[i] : init_program);
        g_autofree char *real =
            name != NULL && g_hash_table_add(seen, name) ? path_real(name) : NULL;
        const Step *holder = real != NULL ? steps_find_holder(plan, real) : NULL;
        if (holder != NULL && holder->kind == STEP_READ)
            steps_add(plan, STEP_LOADER, real, real);
    }
}

static void
add_optional(GPtrArray *plan, const Policy *policy)
{
    g_autoptr(GPtrArray) steps = steps_new();
    system_add_optional(steps, policy);
    steps_sort(steps);
    for (unsigned i = 0; i < steps->len; i++) {
        Step *step = steps->pdata[i];
        if (is_needed(plan, step->target) &&
            (step->kind != STEP_LINK || !covers(plan, step->target, true)))
            g_ptr_array_add(plan, g_steal_pointer(&steps->pdata[i]));
    }
}

/* Mounts @source at @target, beneath what the plan has there. Its files become mounts too. */
static Step *
add_beneath(GPtrArray *plan, StepKind kind, const char *target, const char *source)
{
    for (unsigned i = 0; i < plan->len; i++) {
        Step *step = plan->pdata[i];
        if (step->kind == STEP_TEXT && !step->is_in_etc && path_is_within(step->target, target))
            step->kind = STEP_OVERLAY;
    }
    return steps_add(plan, kind, target, source);
}

/* A link is cheaper than a mount, but nothing can be put below it. */
static void
add_caches(GPtrArray *plan, const Policy *policy)
{
    for (unsigned i = 0; i < policy->caches->len; i++) {
        const Link *cache = policy->caches->pdata[i];
        const Step *holder = steps_find_holder(plan, cache->path);
        g_autofree char *path = holder != NULL && holder->kind == STEP_LINK
                                    ? path_real(cache->path) /* the user has moved their own */
                                    : g_strdup(cache->path);
        if (!is_needed(plan, path))
            continue;
        if (!covers(plan, path, true)) {
            steps_add(plan, STEP_LINK, path, cache->text);
            continue;
        }
        Step *step = add_beneath(plan, STEP_WRITE, path, cache->text);
        step->pinned = step->is_cache = true;
    }
}

/* The copy has the host's links anyway, and is not to differ by which of them a launch needs. */
static void
add_etc(GPtrArray *plan, const Policy *policy)
{
    for (unsigned i = plan->len; i-- > 0;) {
        Step *step = plan->pdata[i];
        if (step->kind != STEP_LINK || !path_is_within(step->target, "/etc"))
            continue;
        g_autofree char *hosts = g_file_read_link(step->target, NULL);
        step->is_in_etc = true;
        if (g_strcmp0(hosts, step->source) == 0)
            g_ptr_array_remove_index(plan, i);
    }
    add_beneath(plan, STEP_READ, "/etc", policy->etc_store)->is_etc = true;

    const Step *holder = steps_find_holder(plan, PLAN_LOCAL_ETC);
    g_autoptr(DIR) local = holder != NULL && holder->is_base ? host_list(PLAN_LOCAL_ETC) : NULL;
    if (host_next(local) != NULL)
        add_beneath(plan, STEP_READ, PLAN_LOCAL_ETC, policy->etc_store)->is_etc = true;
}

GPtrArray *
plan_new_base(const char *init_program)
{
    GPtrArray *plan = steps_new();
    system_add_base(plan);
    steps_add(plan, STEP_COPY, PLAN_INIT_PATH, init_program);
    for (unsigned i = 0; i < plan->len; i++)
        ((Step *)plan->pdata[i])->is_base = true;
    return plan;
}

GPtrArray *
plan_new(const Policy *policy, const char *init_program, GError **error)
{
    g_autoptr(GPtrArray) plan = plan_new_base(init_program);
    system_add_steps(plan, policy);
    add_home(plan, policy);

    if (policy->launch_dir != NULL)
        steps_add(plan, STEP_READ, LAUNCH_DIR_INSIDE, policy->launch_dir);
    if (policy->may_browse)
        steps_add(plan, STEP_LINK, POLICY_BIN_PATH "/xdg-open", PLAN_INIT_PATH);
    cover_hidden(plan, policy);

    if (!add_required(plan, policy, error))
        return NULL;
    add_texts(plan, policy, false);
    for (unsigned i = 0; i < policy->overlays->len; i++) {
        const Link *file = policy->overlays->pdata[i];
        steps_add(plan, STEP_OVERLAY, file->path, file->text);
    }
    steps_add(plan, STEP_TEXT, GUARD_CLOSED_FILE, "");
    if (policy->guard.project != NULL && !policy->is_nested)
        steps_add(plan, STEP_FOLDER, GUARD_STAGING, NULL);
    add_readable(plan, policy);
    add_optional(plan, policy);
    for (unsigned i = 0; i < policy->locked->len; i++)
        if (!add_lock(plan, policy->locked->pdata[i], error))
            return NULL;
    for (unsigned i = 0; i < policy->grants->len; i++)
        if (policy_is_over_writable(policy, policy->grants->pdata[i]))
            pin_parents(plan, ((const Grant *)policy->grants->pdata[i])->target);

    add_masks(plan, policy);
    add_texts(plan, policy, true);
    add_own_programs(plan, policy, init_program);
    if (policy->programs.is_closed)
        add_loaders(plan, policy, init_program);
    add_caches(plan, policy);
    add_etc(plan, policy);
    make_ways(plan);
    steps_sort(plan);
    return g_steal_pointer(&plan);
}
