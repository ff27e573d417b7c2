#include "launcher/policy/files/files.h"

#include <string.h>

#include "jail/policy/launch-dir.h"
#include "launcher/host/error.h"

static bool
refuse(const char *path, const char *why, const char *other, GError **error)
{
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot mount %s: %s%s.", path, why,
                other != NULL ? other : "");
    return false;
}

static bool
check_source(const Launch *launch, const char *path, const Trace *trace, GError **error)
{
    if (!trace->exists)
        return refuse(path, "there is no such file or folder. Create it, or leave the mount out",
                      NULL, error);
    if (exposure_covers_links(launch->exposure, trace))
        return refuse(path, "a Jail could have made a link on the way to it. Name the real path",
                      NULL, error);
    if (path_is_within(trace->real, "/proc") || path_is_within(trace->real, "/sys") ||
        (path_is_within(trace->real, "/dev") && !g_str_has_prefix(trace->real, "/dev/shm/")))
        return refuse(
            path, "a Jail has its own /proc, /sys and /dev. For a device, use filesystem.devices",
            NULL, error);

    g_auto(GStrv) stores = stores_list(launch->places);
    for (char **store = stores; *store != NULL; store++)
        if (path_is_within(trace->real, *store))
            return refuse(path,
                          "credentials stay out of every Jail. Copy what the agent needs out of ",
                          *store, error);
    return true;
}

/* A NULL @layer is the command line. */
static bool
add_mount(Launch *launch, const MountEntry *entry, const Config *layer, GError **error)
{
    bool is_typed = layer == NULL;
    const char *folder = is_typed ? launch->cwd : launch->project->root;
    Template values = launch_template(launch);
    g_autofree char *path = is_typed ? g_canonicalize_filename(entry->path, folder)
                                     : template_fill_path(&values, entry->path, folder, error);
    g_autofree char *target = path != NULL && entry->target != NULL
                                  ? template_fill_path(&values, entry->target, folder, error)
                                  : NULL;
    if (path == NULL || (entry->target != NULL && target == NULL))
        return false;

    bool is_log = g_str_equal(path, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED);
    g_autoptr(Trace) trace = path_trace(path);
    if (!is_log && !check_source(launch, path, trace, error))
        return false;

    Mount mount = {g_steal_pointer(&path),     g_strdup(trace->real),
                   g_steal_pointer(&target),   entry->is_writable && !is_log,
                   entry->masks != SWITCH_OFF, !is_typed && layer->is_agents};
    g_array_append_val(launch->mounts, mount);
    if (mount.is_writable)
        exposure_add(launch->exposure, mount.source);
    return true;
}

/* Nothing is scanned there, so it gets only what would not have been. */
static bool
serves_bare_launch(const Config *layer, const MountEntry *entry)
{
    return layer->is_agents && !entry->is_writable && entry->masks == SWITCH_OFF &&
           (strchr("/~", entry->path[0]) != NULL || g_str_has_prefix(entry->path, "{home}"));
}

bool
mounts_resolve(Launch *launch, GError **error)
{
    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        for (unsigned i = 0; i < (*layer)->filesystem.mounts->len; i++) {
            const MountEntry *entry = (*layer)->filesystem.mounts->pdata[i];
            if ((!launch_is_bare(launch) || serves_bare_launch(*layer, entry)) &&
                !add_mount(launch, entry, *layer, error))
                return false;
        }
    }
    if (launch_is_bare(launch))
        return true;

    for (int writable = 0; writable <= 1; writable++)
        for (const char *const *path =
                 options_get_all(launch->options, writable ? OPTION_RW : OPTION_RO);
             *path != NULL; path++)
            if (!add_mount(launch, &(MountEntry){(char *)*path, NULL, writable}, NULL, error))
                return false;
    return true;
}

ScanLevel
mounts_project_scan_level(const Launch *launch)
{
    return SETTING(launch->settings, filesystem.masks) == SWITCH_OFF ? SCAN_LEVEL_CHANGES
                                                                     : SCAN_LEVEL_ALL;
}

/* Inside, the home is at its real path. */
static char *
target_of(const Launch *launch, const Mount *mount)
{
    const Places *places = launch->places;
    if (mount->target == NULL || !path_is_within(mount->target, places->home))
        return g_strdup(mount->target != NULL ? mount->target : mount->source);
    return g_build_filename(places->real_home, mount->target + strlen(places->home), NULL);
}

static void
grant(Policy *policy, const Launch *launch, const Mount *mount)
{
    g_autofree char *target = target_of(launch, mount);
    if (g_str_equal(mount->spelled, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED)) {
        link_list_add(policy->links, target, mount->spelled);
        return;
    }

    if (mount->target == NULL) {
        g_autoptr(Trace) trace = path_trace(mount->spelled);
        policy_add_links(policy, trace);
    }
    Grant *made =
        policy_grant(policy, mount->is_writable ? GRANT_WRITE : GRANT_SHOW, mount->source, target);
    made->scan_level = mount->masks ? SCAN_LEVEL_ALL : SCAN_LEVEL_CHANGES;
    made->is_asked = true;
    if (mount->target == NULL && path_is_within(mount->source, launch->project->root) &&
        mount->masks)
        made->scan_level = mounts_project_scan_level(launch);
    if (!mount->is_writable && mount->target == NULL &&
        path_is_within(mount->source, launch->project->root))
        policy_lock(policy, mount->source);
}

/* A worktree's .git only points to where its history is. */
static void
lock_git_apart(Policy *policy, const Project *project)
{
    if (project->git_dir != NULL)
        policy_lock(policy, project->git_dir);
}

/* A denied path that is missing is masked when it appears. A read-only one could by then be the
 * Jail's, so the plan refuses it if it @is_required. */
static bool
restrict_paths(Policy *policy, const Launch *launch, const GPtrArray *paths, bool denies,
               bool is_required, GError **error)
{
    Template values = launch_template(launch);
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *path =
            template_fill_path(&values, paths->pdata[i], launch->project->root, error);
        g_autoptr(Trace) trace = path != NULL ? path_trace(path) : NULL;
        if (trace == NULL)
            return false;
        if (exposure_covers_links(launch->exposure, trace)) {
            g_set_error(
                error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s is to be %s, but a Jail could change a link on the way to it. Name the real path.",
                path, denies ? "denied" : "read-only");
            return false;
        }

        g_autofree char *dot_git = g_build_filename(launch->project->root, ".git", NULL);
        if (!denies && path_is_within(dot_git, trace->real))
            lock_git_apart(policy, launch->project);
        if (denies)
            policy_mask(policy, trace->real);
        else if (trace->exists || is_required)
            policy_lock(policy, trace->real);
    }
    return true;
}

bool
mounts_compose(Policy *policy, const Launch *launch, GError **error)
{
    for (unsigned i = 0; i < launch->mounts->len; i++)
        grant(policy, launch, &g_array_index(launch->mounts, Mount, i));

    stores_compose(policy, launch);
    if (settings_files_mode(launch->settings, NULL) == FILES_STRICT) {
        policy_lock(policy, launch->project->root);
        lock_git_apart(policy, launch->project);
    }
    for (const Config *const *layer = launch->settings->layers; *layer != NULL; layer++) {
        const FilesystemBlock *block = &(*layer)->filesystem;
        /* The user's own list is for every project, and most have only some of it. */
        bool is_required = *layer == launch->settings->project && !launch_is_bare(launch);
        if (!restrict_paths(policy, launch, block->read_only, false, is_required, error) ||
            !restrict_paths(policy, launch, block->denied, true, false, error))
            return false;
    }
    return true;
}
