#include "launcher/policy/files/files.h"

#include <string.h>
#include <unistd.h>

#include "launcher/config/stores.h"

ScanLevel
mounts_project_scan_level(const Request *request)
{
    return SETTING(request->settings, filesystem.masks) == SWITCH_OFF ? SCAN_LEVEL_CHANGES
                                                                      : SCAN_LEVEL_ALL;
}

/* Inside, the home is at its real path. */
static char *
target_of(const Request *request, const Mount *mount)
{
    const Places *places = request->places;
    if (mount->target == NULL || !path_is_within(mount->target, places->home))
        return g_strdup(mount->target != NULL ? mount->target : mount->source);
    return g_build_filename(places->real_home, mount->target + strlen(places->home), NULL);
}

static void
grant(Policy *policy, const Request *request, const Mount *mount)
{
    g_autofree char *target = target_of(request, mount);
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
    if (mount->target == NULL && path_is_within(mount->source, request->project->root) &&
        mount->masks)
        made->scan_level = mounts_project_scan_level(request);
    if (!mount->is_writable && mount->target == NULL &&
        path_is_within(mount->source, request->project->root))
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
restrict_paths(Policy *policy, const Request *request, const Session *session,
               const GPtrArray *paths, bool denies, bool is_required, GError **error)
{
    Template values = session_template(request, session);
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *path =
            template_fill_path(&values, paths->pdata[i], request->project->root, error);
        g_autoptr(Trace) trace = path != NULL ? path_trace(path) : NULL;
        if (trace == NULL)
            return false;
        if (exposure_covers_links(request->exposure, trace))
            return fail_with(
                error,
                "%s is to be %s, but a Jail could change a link on the way to it. Name the real path.",
                path, denies ? "denied" : "read-only");

        g_autofree char *dot_git = g_build_filename(request->project->root, ".git", NULL);
        if (!denies && path_is_within(dot_git, trace->real))
            lock_git_apart(policy, request->project);
        if (denies)
            policy_mask(policy, trace->real);
        else if (trace->exists || is_required)
            policy_lock(policy, trace->real);
    }
    return true;
}

bool
mounts_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    for (unsigned i = 0; i < request->mounts->len; i++)
        grant(policy, request, &g_array_index(request->mounts, Mount, i));

    g_auto(GStrv) stores = stores_list(request->places);
    for (char **store = stores; *store != NULL; store++)
        if (!path_is_within(request->project->root, *store))
            g_ptr_array_add(policy->masked, g_strdup(*store));
    if (settings_files_mode(request->settings, NULL) == FILES_STRICT) {
        policy_lock(policy, request->project->root);
        lock_git_apart(policy, request->project);
    }
    for (const Config *const *layer = request->settings->layers; *layer != NULL; layer++) {
        /* The user's own list is for every project, and most have only some of it. */
        bool is_required = *layer == request->settings->project && !request_is_bare(request);
        if (!restrict_paths(policy, request, session, (*layer)->filesystem.read_only, false,
                            is_required, error) ||
            !restrict_paths(policy, request, session, (*layer)->filesystem.denied, true, false,
                            error))
            return false;
    }
    return true;
}

/* They name registries, and hold their tokens. Unlike a store, one can be mounted by its name. */
static const char *const managers_settings[] = {
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".pypirc",
    ".config/uv",
    ".config/pnpm",
    ".config/pip",
    ".pip",
    ".local/share/uv/credentials",
    ".gem/credentials",
};

/* Where the agents that @file defines keep a login without slop. */
static void
mask_own_logins(Policy *policy, const Request *request, const Session *session, const Config *file)
{
    Template values = session_template(request, session);
    g_autoptr(GList) entries = g_hash_table_get_values(file->agents);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const char *typed = ((const Config *)item->data)->as_agent.credential_file;
        g_autofree char *path = typed != NULL && !g_str_has_prefix(typed, "{state}")
                                    ? template_fill_path(&values, typed, "/", NULL)
                                    : NULL;
        if (path != NULL)
            policy_mask(policy, path);
    }
}

/* Whether the project or a mount is the real @path, or lies in it. */
static bool
is_asked_for(const Request *request, const char *path)
{
    for (unsigned i = 0; i < request->mounts->len; i++)
        if (path_is_within(g_array_index(request->mounts, Mount, i).source, path))
            return true;
    return path_is_within(request->project->root, path);
}

void
mounts_mask_logins(Policy *policy, const Request *request, const Session *session)
{
    mask_own_logins(policy, request, session, request->settings->user);
    mask_own_logins(policy, request, session, request->settings->project);
    for (size_t i = 0; i < G_N_ELEMENTS(managers_settings); i++) {
        g_autofree char *path =
            g_build_filename(request->places->real_home, managers_settings[i], NULL);
        g_autofree char *real =
            home_is_writable(request) || access(path, F_OK) == 0 ? path_real(path) : NULL;
        if (real != NULL && !is_asked_for(request, real))
            g_ptr_array_add(policy->masked, g_steal_pointer(&real));
    }
}
