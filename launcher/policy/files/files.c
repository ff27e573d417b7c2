#include "launcher/policy/files/files.h"

#include <string.h>
#include <unistd.h>

#include "jail/control.h"
#include "launcher/config/stores.h"

const Grant *
grants_find_target(const Policy *policy, const char *path)
{
    for (unsigned i = 0; i < policy->grants->len; i++)
        if (path_is_within(path, ((const Grant *)policy->grants->pdata[i])->target))
            return policy->grants->pdata[i];
    return NULL;
}

const Grant *
grants_find_writable(const Policy *policy, const char *real)
{
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if ((grant->kind == GRANT_WRITE || grant->kind == GRANT_HOME) &&
            path_is_within(real, grant->source))
            return grant;
    }
    return NULL;
}

bool
home_is_writable(const Request *request)
{
    return !request_is_bare(request) &&
           settings_files_mode(request->settings, NULL) == FILES_PERMISSIVE;
}

/* What is missing would be made first, and be empty. */
void
home_assume_prepared(Policy *policy, const Places *places)
{
    g_autofree char *config = g_path_get_dirname(places->config_file);
    if (g_file_test(config, G_FILE_TEST_EXISTS))
        return;
    for (unsigned i = policy->locked->len; i-- > 0;)
        if (path_is_within(policy->locked->pdata[i], config))
            g_ptr_array_remove_index(policy->locked, i);
}

ScanLevel
mounts_project_scan_level(const Request *request)
{
    return SETTING(request->settings, filesystem.masks) == SWITCH_OFF ? SCAN_LEVEL_CHANGES
                                                                      : SCAN_LEVEL_ALL;
}

static void
grant_mount(Policy *policy, const Request *request, const Mount *mount)
{
    /* Inside, the home is at its real path. */
    const Places *places = request->places;
    g_autofree char *target =
        mount->target != NULL && path_is_within(mount->target, places->home)
            ? g_build_filename(places->real_home, mount->target + strlen(places->home), NULL)
            : g_strdup(mount->target != NULL ? mount->target : mount->source);
    if (g_str_equal(mount->spelled, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED)) {
        link_list_add(policy->links, target, mount->spelled);
        return;
    }

    if (mount->target == NULL) {
        g_autoptr(Trace) trace = path_trace(mount->spelled);
        policy_add_links(policy, trace);
    }
    bool is_in_project =
        mount->target == NULL && path_is_within(mount->source, request->project->root);
    Grant *made =
        policy_grant(policy, mount->is_writable ? GRANT_WRITE : GRANT_SHOW, mount->source, target);
    made->scan_level = !mount->masks   ? SCAN_LEVEL_CHANGES
                       : is_in_project ? mounts_project_scan_level(request)
                                       : SCAN_LEVEL_ALL;
    made->is_asked = true;
    if (!mount->is_writable && is_in_project)
        policy_lock(policy, mount->source);
}

/* A worktree's .git only points to where its history is. */
static void
lock_git_directory(Policy *policy, const Project *project)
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
            lock_git_directory(policy, request->project);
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
        grant_mount(policy, request, &g_array_index(request->mounts, Mount, i));

    g_auto(GStrv) stores = stores_list(request->places, request->agent);
    for (char **store = stores; *store != NULL; store++)
        if (!path_is_within(request->project->root, *store))
            g_ptr_array_add(policy->masked, g_strdup(*store));
    if (settings_files_mode(request->settings, NULL) == FILES_STRICT) {
        policy_lock(policy, request->project->root);
        lock_git_directory(policy, request->project);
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

bool
mounts_lie_in(const Request *request, const char *path)
{
    for (unsigned i = 0; i < request->mounts->len; i++)
        if (path_is_within(g_array_index(request->mounts, Mount, i).source, path))
            return true;
    return path_is_within(request->project->root, path);
}

/* By the Policy, which also has what a running launch was granted. */
static bool
is_asked_for(const Policy *policy, const Request *request, const char *path)
{
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->is_asked && path_is_within(grant->source, path))
            return true;
    }
    return mounts_lie_in(request, path);
}

/* Masks the logins of the agents that the user has defined, and the package managers' settings,
 * under whatever grant they turn out to lie. */
static void
mask_logins(Policy *policy, const Request *request, const Session *session)
{
    mask_own_logins(policy, request, session, request->settings->user);
    mask_own_logins(policy, request, session, request->settings->project);
    for (size_t i = 0; i < G_N_ELEMENTS(managers_settings); i++) {
        g_autofree char *path =
            g_build_filename(request->places->real_home, managers_settings[i], NULL);
        g_autofree char *real =
            home_is_writable(request) || access(path, F_OK) == 0 ? path_real(path) : NULL;
        if (real != NULL && !is_asked_for(policy, request, real))
            g_ptr_array_add(policy->masked, g_steal_pointer(&real));
    }
}

/* A dotfiles repository may hold an agent's whole folder. */
static void
mask_histories(Policy *policy, const Request *request)
{
    for (const Agent *const *agent = agents; *agent != NULL; agent++) {
        g_autofree char *folder = agent_settings_folder(*agent, request->places->real_home);
        g_autofree char *real = access(folder, F_OK) == 0 ? path_real(folder) : NULL;
        g_auto(GStrv) paths =
            real != NULL && path_is_within(real, request->project->root)
                ? path_glob(real, "{projects,*sessions,history*,file-history,paste-cache,tmp}")
                : NULL;
        for (char **path = paths; path != NULL && *path != NULL; path++)
            if (host_type(*path) != S_IFLNK)
                policy_mask(policy, *path);
    }
}

/* What shells, editors, hook managers and agents act on when they are merely opened in a folder. */
static const char *const autorun[] = {
    CONFIG_PROJECT_FILE,
    ".envrc",
    ".mise.toml",
    "mise.toml",
    "mise.local.toml",
    ".gitmodules",
    ".lfsconfig",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".lefthook.yml",
    ".husky/",
    ".githooks/",
    "wt.toml",
    ".vscode/",
    ".idea/",
    ".zed/",
    ".devcontainer/",
    ".helix/",
    ".nvim.lua",
    ".nvimrc",
    ".exrc",
    ".lazy.lua",
    ".dir-locals.el",
    ".cursor/",
};

void
secrets_compose(Policy *policy, const Request *request)
{
    policy->guard.project = g_strdup(request->project->root);
    policy->guard.accepts_aliases =
        SETTING(request->settings, filesystem.accept_aliased_names) == SWITCH_ON;
    policy->guard.records = g_strdup(request->places->masks);
    policy->guard.store = store_find(request->places->state, request->project->root);
    for (size_t i = 0; i < G_N_ELEMENTS(autorun); i++)
        g_ptr_array_add(policy->guard.autorun, g_strdup(autorun[i]));
    for (size_t i = 0; agents[i] != NULL; i++)
        for (const char *const *name = agents[i]->autorun; *name != NULL; name++)
            g_ptr_array_add(policy->guard.autorun, g_strdup(*name));
}

void
secrets_filter_etc(Policy *policy, const Request *request)
{
    policy->etc_store = g_build_filename(request->places->state, "etc", NULL);
    SETTING_EACH(request->settings, filesystem.name_rules, rule)
        g_ptr_array_add(policy->guard.name_rules, g_strdup(rule.value));
    SETTING_EACH(request->settings, filesystem.content_rules, rule)
        g_ptr_array_add(policy->guard.content_rules, g_strdup(rule.value));
}

/* Slop's secrets, other launches' state, and the sockets that would run a program for a Jail. */
static void
hide_private(Policy *policy, const Places *places, const Exposure *exposure)
{
    static const char *const in_runtime[] = {"slop", "bus", "systemd", "podman", "docker.sock"};

    policy_hide(policy, places->state);
    g_autofree char *key_folder = g_path_get_dirname(places->vault_key);
    policy_hide(policy, key_folder);
    policy_hide(policy, places->vault_key); /* it may be a link */
    policy_hide(policy, places->shared_memory);
    for (char *const *root = exposure_state_roots(exposure); *root != NULL; root++)
        g_ptr_array_add(policy->hidden, g_strdup(*root));

    for (size_t i = 0; places->runtime_home != NULL && i < G_N_ELEMENTS(in_runtime); i++) {
        g_autofree char *path = g_build_filename(places->runtime_home, in_runtime[i], NULL);
        policy_hide(policy, path);
    }
}

/* The user is told of those that they may have meant the Jail to have. */
static void
guard_bound_folders(Policy *policy, const Request *request)
{
    client_list_closed(request->client, policy->closed);
    client_list_own(request->client, policy->pinned);
    if (request->client->folders != NULL && folders_doubt(request->client->folders) != NULL)
        policy_warn(policy, "%s", folders_doubt(request->client->folders));

    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    path_set_list_within(policy->closed, request->project->root, asked);
    for (unsigned i = 0; i < request->mounts->len; i++)
        path_set_list_within(policy->closed, g_array_index(request->mounts, Mount, i).source,
                             asked);
    for (unsigned i = 0; i < asked->len; i++) {
        if (host_type(asked->pdata[i]) == 0)
            continue;
        policy_warn(policy, "%s is hidden%s, since accountSettings binds it to another Account.",
                    (const char *)asked->pdata[i], i + 1 < asked->len ? ", among others" : "");
        return;
    }
}

/* The project may be a dotfiles repository, or slop's own checkout. */
static void
lock_own_files(Policy *policy, const Request *request)
{
    g_autofree char *config_folder = g_path_get_dirname(request->places->config_file);
    policy_lock(policy, config_folder);
    policy_lock(policy, request->places->config_file);
    policy_lock(policy, request->places->bin);
    policy_lock(policy, request->places->libexec);
    if (request->settings->named_file != NULL)
        policy_lock(policy, request->settings->named_file);
}

bool
files_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    const Places *places = request->places;
    hide_private(policy, places, request->exposure);
    lock_own_files(policy, request);
    guard_bound_folders(policy, request);
    secrets_filter_etc(policy, request);
    if (!policy->is_nested)
        policy->copied = g_build_filename(places->state, "copied", NULL);
    for (unsigned i = 0; i < session->key_files->len; i++)
        policy_mask(policy, session->key_files->pdata[i]);

    g_autoptr(Trace) home = path_trace(places->home);
    policy_add_links(policy, home);
    if (home_is_writable(request)) {
        policy_grant(policy, GRANT_HOME, places->real_home, NULL);
        /* All of XDG_STATE_HOME, since any folder may appear there for an agent. */
        g_ptr_array_insert(policy->hidden, 0, g_strdup(places->state_home));
        policy_mask(policy, places->vault_key);
    }
    policy_grant(policy, GRANT_WRITE, request->project->root, NULL)->scan_level =
        mounts_project_scan_level(request);
    policy_grant(policy, GRANT_OWN, session->state->directory, NULL)->scan_level =
        SCAN_LEVEL_RECORDS;
    policy->guard.exchange = g_strdup(session->state->exchange);
    if (session->login_directory != NULL)
        policy_grant(policy, GRANT_OWN, session->login_directory, SESSION_LOGIN_PATH);
    if (!mounts_compose(policy, request, session, error))
        return false;
    if (!policy->is_nested) { /* otherwise what is at those paths is the outer Jail's own */
        mask_logins(policy, request, session);
        mask_histories(policy, request);
    }
    return true;
}

bool
files_extend(Policy *policy, const GrantRequest *request, const Session *session,
             const GPtrArray *key_files, GError **error)
{
    /* mask_logins decides on these anew. */
    for (size_t i = 0; i < G_N_ELEMENTS(managers_settings); i++) {
        g_autofree char *path =
            g_build_filename(request->places->real_home, managers_settings[i], NULL);
        g_autofree char *real = path_real(path);
        for (unsigned at; g_ptr_array_find_with_equal_func(policy->masked, real, g_str_equal, &at);)
            g_ptr_array_remove_index(policy->masked, at);
    }
    hide_private(policy, request->places, request->exposure);
    for (unsigned i = 0; i < key_files->len; i++)
        policy_mask(policy, key_files->pdata[i]);
    mask_logins(policy, request, session);
    return mounts_compose(policy, request, session, error);
}
