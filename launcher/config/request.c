#include "launcher/config/request.h"

#include <string.h>
#include <unistd.h>

#include "launcher/config/stores.h"

#define LOGIN_PROJECT "@login"
#define LIGHTWEIGHT_PROJECT "@lightweight"

static void
mount_clear(void *data)
{
    Mount *mount = data;
    g_free(mount->spelled);
    g_free(mount->source);
    g_free(mount->target);
}

static Request *
allocate(const Places *places, const Options *options)
{
    Request *request = g_new(Request, 1);
    *request = (Request){places, options, .mounts = g_array_new(FALSE, FALSE, sizeof(Mount))};
    g_array_set_clear_func(request->mounts, mount_clear);
    return request;
}

static bool
find_project(Request *request, GError **error)
{
    request->cwd = getcwd(NULL, 0);
    if (request->cwd == NULL)
        return fail_with(error,
                         "cannot find the working directory: %m. Change to a project's folder.");
    request->project = project_find(request->cwd, request->places->real_home, error);
    return request->project != NULL;
}

/* Makes the folder @owner, in the project @name of slop's own, the launch's project. */
static bool
make_bare(Request *request, const char *name, const char *owner, GError **error)
{
    g_autofree char *spelled =
        g_build_filename(request->places->state_home, AGENT_NONE, name, owner, NULL);
    if (g_mkdir_with_parents(spelled, 0700) < 0)
        return fail_with(error, "cannot create %s: %m", spelled);

    g_free(request->cwd);
    g_clear_pointer(&request->project, project_free);
    request->cwd = path_real(spelled);
    request->project = g_new(Project, 1);
    *request->project = (Project){.root = g_strdup(request->cwd),
                                  .repository = g_path_get_dirname(request->cwd),
                                  .name = g_strdup(name)};
    request->settings->project_name = name;
    return true;
}

Request *
request_new(const Places *places, const Options *options, const char *as, const TrustPrompt *prompt,
            GError **error)
{
    g_autoptr(Request) request = allocate(places, options);
    if (find_project(request, error))
        request->settings = settings_load(places, request->project, options, prompt, error);
    if (request->settings == NULL || (as != NULL && (request->agent = settings_find_agent(
                                                         request->settings, as, error)) == NULL))
        return NULL;
    return g_steal_pointer(&request);
}

static bool
is_lightweight(const Settings *settings, const Agent *agent, const char *first_word)
{
    const Config *const files[] = {settings->user, settings->project};
    for (size_t i = 0; first_word != NULL && i < G_N_ELEMENTS(files); i++) {
        const Config *entry = g_hash_table_lookup(files[i]->agents, agent->name);
        if (entry != NULL && entry->as_agent.lightweight != NULL &&
            g_ptr_array_find_with_equal_func(entry->as_agent.lightweight, first_word, g_str_equal,
                                             NULL))
            return true;
    }
    return false;
}

Request *
request_new_for_agent(const Places *places, const Options *options, const char *name, char **words,
                      const TrustPrompt *prompt, GError **error)
{
    g_autoptr(Request) request = allocate(places, options);
    g_autoptr(GError) no_project = NULL;
    find_project(request, &no_project);
    request->settings = settings_load(places, request->project, options, prompt, error);
    if (request->settings == NULL)
        return NULL;

    name = name != NULL ? name : SETTING(request->settings, agent.name);
    if (name == NULL) {
        fail_as(ERROR_MISUSE, error,
                "nothing to start. Run `slop claude`, or set agent in " CONFIG_PROJECT_FILE
                ". See: slop --help");
        return NULL;
    }
    if ((request->agent = settings_find_agent(request->settings, name, error)) == NULL) {
        (*error)->code = ERROR_NO_VERB;
        return NULL;
    }

    request->is_lightweight = is_lightweight(request->settings, request->agent, words[0]);
    if (request->is_lightweight)
        return make_bare(request, LIGHTWEIGHT_PROJECT, request->agent->name, error)
                   ? g_steal_pointer(&request)
                   : NULL;
    if (no_project == NULL)
        return g_steal_pointer(&request);
    g_propagate_error(error, g_steal_pointer(&no_project));
    return NULL;
}

Request *
request_new_for_login(const Places *places, const Options *options, const char *account,
                      GError **error)
{
    g_autoptr(Request) request = allocate(places, options);
    Config *user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    request->settings =
        user != NULL ? settings_new(user, config_new(NULL), NULL, NULL, error) : NULL;
    if (request->settings == NULL || !make_bare(request, LOGIN_PROJECT, account, error))
        return NULL;
    request->is_login = true;
    request->settings->account = account;
    return g_steal_pointer(&request);
}

static bool
check_source(const Request *request, const char *path, const Trace *trace, GError **error)
{
    const char *why = NULL;
    if (!trace->exists)
        why = "there is no such file or folder. Create it, or leave the mount out";
    else if (exposure_covers_links(request->exposure, trace))
        why = "a Jail could have made a link on the way to it. Name the real path";
    else if (path_is_within(trace->real, "/proc") || path_is_within(trace->real, "/sys") ||
             (path_is_within(trace->real, "/dev") && !g_str_has_prefix(trace->real, "/dev/shm/")))
        why = "a Jail has its own /proc, /sys and /dev. For a device, use filesystem.devices";
    if (why != NULL)
        return fail_with(error, "cannot mount %s: %s.", path, why);

    g_auto(GStrv) stores = stores_list(request->places, request->agent);
    for (char **store = stores; *store != NULL; store++)
        if (path_is_within(trace->real, *store))
            return fail_with(
                error,
                "cannot mount %s: credentials stay out of every Jail. Copy what the agent needs out of %s.",
                path, *store);
    return true;
}

/* A NULL @layer is the command line. */
static bool
add_mount(Request *request, const MountEntry *entry, const Config *layer, GError **error)
{
    bool is_typed = layer == NULL;
    const char *folder = is_typed ? request->cwd : request->project->root;
    Template values = {request->places, request->cwd, request->project->root};
    g_autofree char *path = is_typed ? g_canonicalize_filename(entry->path, folder)
                                     : template_fill_path(&values, entry->path, folder, error);
    g_autofree char *target = path != NULL && entry->target != NULL
                                  ? template_fill_path(&values, entry->target, folder, error)
                                  : NULL;
    if (path == NULL || (entry->target != NULL && target == NULL))
        return false;

    bool is_log = g_str_equal(path, LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED);
    g_autoptr(Trace) trace = path_trace(path);
    if (!is_log && !check_source(request, path, trace, error))
        return false;

    Mount mount = {g_steal_pointer(&path),     g_strdup(trace->real),
                   g_steal_pointer(&target),   entry->is_writable && !is_log,
                   entry->masks != SWITCH_OFF, !is_typed && layer->is_agents};
    g_array_append_val(request->mounts, mount);
    if (mount.is_writable)
        exposure_add(request->exposure, mount.source);
    return true;
}

bool
request_add_mount(Request *request, const char *path, bool is_writable, GError **error)
{
    return add_mount(request, &(MountEntry){(char *)path, NULL, is_writable}, NULL, error);
}

/* Nothing is scanned there, so it gets only what would not have been. */
static bool
serves_bare_launch(const Config *layer, const MountEntry *entry)
{
    return layer->is_agents && !entry->is_writable && entry->masks == SWITCH_OFF &&
           (strchr("/~", entry->path[0]) != NULL || g_str_has_prefix(entry->path, "{home}"));
}

/* The writable ones count as exposed, so this comes before any program is looked for. */
static bool
resolve_mounts(Request *request, GError **error)
{
    SETTING_EACH(request->settings, filesystem.mounts, mount)
        if ((!request_is_bare(request) || serves_bare_launch(mount.layer, mount.value)) &&
            !add_mount(request, mount.value, mount.layer, error))
            return false;
    if (request_is_bare(request))
        return true;

    for (int writable = 0; writable <= 1; writable++)
        for (const char *const *path =
                 options_get_all(request->options, writable ? OPTION_RW : OPTION_RO);
             *path != NULL; path++)
            if (!request_add_mount(request, *path, writable, error))
                return false;
    return true;
}

/* Shows @client all that the Jail is to get beside the project. */
static bool
check_mounts(const Request *request, Client *client, GError **error)
{
    for (unsigned i = 0; i < request->mounts->len; i++)
        if (!client_check_path(client, g_array_index(request->mounts, Mount, i).source, error))
            return false;
    if (client->folders != NULL && settings_files_mode(request->settings, NULL) == FILES_PERMISSIVE)
        folders_survey(client->folders, request->places->real_home);
    return request->is_dry || client_save(client, error);
}

/* A login goes ahead while other entries still wait for their Accounts and folders. */
static bool
choose_client(Request *request, GError **error)
{
    bool is_bare = request_is_bare(request);
    request->client =
        client_new(request->places, request->settings->user, &request->settings->cache, error);
    return request->client != NULL &&
           (is_bare || client_check_entries(request->client, request->settings, error)) &&
           client_choose(request->client, request->settings, is_bare ? NULL : request->project,
                         request_has_identity(request), error);
}

bool
request_complete(Request *request, bool is_dry, GError **error)
{
    const Agent *agent = request->agent;
    request->is_dry = is_dry;
    if (agent != NULL)
        settings_use_agent(request->settings, agent);
    if (!choose_client(request, error))
        return false;
    if (agent != NULL && !is_dry && !agent_record(agent, request->places->state, error))
        return false;
    request->exposure = agent_exposure_new(request->places, request->project);
    if (!resolve_mounts(request, error) || !check_mounts(request, request->client, error))
        return false;
    if (request->places->outer_root != NULL)
        exposure_add(request->exposure, request->places->outer_root);
    return true;
}

void
request_free(Request *request)
{
    g_free(request->cwd);
    g_clear_pointer(&request->project, project_free);
    g_clear_pointer(&request->settings, settings_free);
    g_clear_pointer(&request->exposure, exposure_free);
    g_clear_pointer(&request->client, client_free);
    g_array_unref(request->mounts);
    g_free(request);
}

GrantRequest *
request_new_for_grant(const Request *request)
{
    Request *more = allocate(request->places, request->options);
    GArray *mounts = more->mounts;
    *more = *request;
    more->mounts = mounts;
    more->exposure = agent_exposure_new(request->places, request->project);
    return more;
}

void
grant_request_free(GrantRequest *request)
{
    exposure_free(request->exposure);
    g_array_unref(request->mounts);
    g_free(request);
}

bool
request_list_bound(const GrantRequest *request, const char *account, PathSet *closed,
                   GPtrArray *own, GError **error)
{
    const Places *places = request->places;
    g_autoptr(Config) user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    FolderCache none = {0};
    g_autoptr(Client) client = user != NULL ? client_new(places, user, &none, error) : NULL;
    if (client == NULL)
        return false;
    if (client->flaw != NULL)
        return fail_with(error, "%s", client->flaw->message);

    /* Without entries at its start, it has not asked which Account it is. */
    g_ptr_array_extend(client->accounts, request->client->accounts, NULL, NULL);
    if (client->accounts->len == 0 && account != NULL)
        g_ptr_array_add(client->accounts, (void *)g_intern_string(account));
    if (!check_mounts(request, client, error))
        return false;
    client_list_closed(client, closed);
    client_list_own(client, own);
    return true;
}

bool
request_allows_account(const Request *request, const char *name, GError **error)
{
    const Config *const files[] = {request->settings->user, request->settings->project};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        if (!config_permits_account(files[i], name))
            return fail_with(
                error, "Account %.100s may not be used here: it is not among the accounts of %s.",
                name, files[i]->origin);
    return client_allows(request->client, request->project, name, error);
}

bool
request_is_bare(const Request *request)
{
    return request->is_login || request->is_lightweight;
}

bool
request_may_nest(const Request *request)
{
    return SETTING(request->settings, nesting) == SWITCH_ON && !request_is_bare(request);
}

bool
request_is_offline(const Request *request)
{
    return request->agent != NULL && request->agent->is_offline;
}
