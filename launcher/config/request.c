#include "launcher/config/request.h"

#include <fcntl.h>
#include <unistd.h>

#include "broker/client.h"

#include "jail/policy/persistent.h"
#include "launcher/config/trust.h"
#include "launcher/host/error.h"
#include "launcher/host/moves.h"
#include "launcher/host/say.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/packages/mirrors.h"
#include "launcher/session/inner.h"
#include "launcher/session/unlock.h"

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

static GArray *
mount_list_new(void)
{
    GArray *mounts = g_array_new(FALSE, FALSE, sizeof(Mount));
    g_array_set_clear_func(mounts, mount_clear);
    return mounts;
}

Template
launch_template(const Launch *launch)
{
    return (Template){launch->places, launch->cwd, launch->project->root,
                      launch->state != NULL ? launch->state->directory : NULL};
}

static Launch *
allocate(const Places *places, const Options *options)
{
    Launch *launch = g_new(Launch, 1);
    *launch = (Launch){.places = places,
                       .options = options,
                       .mounts = mount_list_new(),
                       .lease_fd = -1,
                       .login_fd = -1};
    return launch;
}

static bool
find_project(Launch *launch, GError **error)
{
    launch->cwd = getcwd(NULL, 0);
    if (launch->cwd == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "cannot find the working directory: %m. Change to a project's folder.");
    else
        launch->project = project_find(launch->cwd, launch->places->real_home, error);
    return launch->project != NULL;
}

/* Makes the folder @owner, in the project @name of slop's own, the launch's project. */
static bool
make_bare(Launch *launch, const char *name, const char *owner, GError **error)
{
    g_autofree char *spelled =
        g_build_filename(launch->places->state_home, AGENT_NONE, name, owner, NULL);
    if (g_mkdir_with_parents(spelled, 0700) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", spelled);
        return false;
    }

    g_free(launch->cwd);
    g_clear_pointer(&launch->project, project_free);
    launch->cwd = path_real(spelled);
    launch->project = g_new(Project, 1);
    *launch->project = (Project){.root = g_strdup(launch->cwd),
                                 .repository = g_path_get_dirname(launch->cwd),
                                 .name = g_strdup(name)};
    launch->settings->project_name = name;
    return true;
}

Launch *
launch_new(const Places *places, const Options *options, bool may_ask, GError **error)
{
    g_autoptr(Launch) launch = allocate(places, options);
    if (find_project(launch, error))
        launch->settings = settings_load(places, launch->project, options, may_ask, error);
    return launch->settings != NULL ? g_steal_pointer(&launch) : NULL;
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

Launch *
launch_new_for_agent(const Places *places, const Options *options, const char *name, char **words,
                     const Agent **agent, GError **error)
{
    g_autoptr(Launch) launch = allocate(places, options);
    g_autoptr(GError) no_project = NULL;
    find_project(launch, &no_project);
    launch->settings = settings_load(places, launch->project, options,
                                     !options_has(options, OPTION_DRY_RUN), error);
    if (launch->settings == NULL)
        return NULL;

    name = name != NULL ? name : SETTING(launch->settings, agent.name);
    if (name == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "nothing to start. Run `slop claude`, or set agent in " CONFIG_PROJECT_FILE
                    ". See: slop --help");
        return NULL;
    }
    if ((*agent = settings_find_agent(launch->settings, name, error)) == NULL) {
        (*error)->code = ERROR_NO_VERB;
        return NULL;
    }

    launch->is_lightweight = is_lightweight(launch->settings, *agent, words[0]);
    if (launch->is_lightweight)
        return make_bare(launch, LIGHTWEIGHT_PROJECT, (*agent)->name, error)
                   ? g_steal_pointer(&launch)
                   : NULL;
    if (no_project == NULL)
        return g_steal_pointer(&launch);
    g_propagate_error(error, g_steal_pointer(&no_project));
    return NULL;
}

Launch *
launch_new_for_login(const Places *places, const Options *options, const char *account,
                     GError **error)
{
    g_autoptr(Launch) launch = allocate(places, options);
    Config *user = config_load(places->config_file, CONFIG_OF_USER, places, error);
    launch->settings =
        user != NULL ? settings_new(user, config_new(NULL), NULL, NULL, error) : NULL;
    if (launch->settings == NULL || !make_bare(launch, LOGIN_PROJECT, account, error))
        return NULL;
    launch->is_login = true;
    launch->settings->account = account;
    return g_steal_pointer(&launch);
}

bool
launch_is_bare(const Launch *launch)
{
    return launch->is_login || launch->is_lightweight;
}

bool
launch_may_nest(const Launch *launch)
{
    return SETTING(launch->settings, nesting) == SWITCH_ON && !launch_is_bare(launch);
}

bool
launch_has_identity(const Launch *launch)
{
    return launch->agent != NULL && !launch->agent->is_offline && !launch->is_lightweight;
}

void
launch_free(Launch *launch)
{
    g_clear_pointer(&launch->frame, frame_free);
    g_free(launch->bubblewrap);
    g_free(launch->cwd);
    g_clear_pointer(&launch->project, project_free);
    g_clear_pointer(&launch->settings, settings_free);
    g_clear_pointer(&launch->exposure, exposure_free);
    account_free(launch->account);
    g_clear_pointer(&launch->identity, identity_free);
    g_free(launch->project_name);
    g_clear_pointer(&launch->state, state_free);
    g_free(launch->login_directory);
    g_free(launch->launch_dir);
    g_array_unref(launch->mounts);
    g_clear_pointer(&launch->mirrors, mirrors_free);
    g_clear_pointer(&launch->git, git_settings_free);
    g_clear_pointer(&launch->endpoints, endpoints_free);
    g_clear_pointer(&launch->key_files, g_ptr_array_unref);
    g_free(launch->lease);
    g_clear_fd(&launch->lease_fd, NULL);
    g_clear_fd(&launch->login_fd, NULL);
    secret_free(launch->key);
    g_free(launch);
}

static json_t *
request_new(const Launch *launch, bool dry)
{
    const char *repository = launch->project->repository;
    g_autofree char *origin = moves_origin(launch->places, repository);
    json_t *request = json_pack(
        "{ss sb si ss s{so ss so*}}", "op", "launch", "dry", dry, "pid", (int)getpid(), "agent",
        launch->agent != NULL ? agent_verb(launch->agent) : AGENT_NONE, "project", "repository",
        wire_path_new(repository), "name", launch->settings->project_name, "origin",
        origin != NULL ? wire_path_new(origin) : NULL);
    if (!launch_has_identity(launch))
        return request;

    const char *named = launch->settings->account;
    g_autofree char *valid = named != NULL ? g_utf8_make_valid(named, -1) : NULL;
    json_object_update_new(request, json_pack("{ss ss*}", "credentialFile",
                                              launch->agent->credential_file, "named", valid));
    settings_tell_accounts(launch->settings, request);
    return request;
}

/* The user may have linked an agent's state to another disk. From the Account's directory down, a
 * link would be a Jail's, and is not followed. */
static void
place_state(Launch *launch, const Message *reply)
{
    const char *state_home = launch->places->state_home;
    const char *agent = launch->agent != NULL ? launch->agent->name : AGENT_NONE;
    g_autofree char *spelled = state_project_directory(state_home, agent, launch->project_name);
    g_autofree char *real = path_real(spelled);
    g_autofree char *directory =
        state_directory(real, launch->account != NULL ? launch->account->name : NULL);
    launch->state = state_new(directory);

    g_autofree char *login = launch_has_identity(launch) && launch->account == NULL
                                 ? state_shared_login(state_home, agent)
                                 : wire_path_get(json_object_get(reply->body, "liveDirectory"));
    launch->login_directory = login != NULL ? path_real(login) : NULL;
    if (login == NULL || !launch_has_live_login(launch))
        return;

    launch->login_fd = open(login, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (json_is_true(json_object_get(reply->body, "cutOff")))
        say("warning: the %s login of Account %s was in use when slop was cut off, as by a crash or "
            "a reboot, and a last refresh may be missing. If the provider refuses it, run: slop "
            "accounts login %s --as %s",
            agent, launch->account->name, launch->account->name, agent);
}

bool
launch_find_bubblewrap(Launch *launch, GError **error)
{
    const char *named = launch->settings->user->bubblewrap;
    launch->bubblewrap = toolchain_find_named(launch->exposure, named != NULL ? named : "bwrap");
    if (launch->bubblewrap == NULL && named != NULL)
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "there is no bubblewrap at %s, or it lies in a project. Correct bwrapPath in %s.",
            named, launch->places->config_file);
    else if (launch->bubblewrap == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "bubblewrap (bwrap) is not on PATH. Install it, as with: sudo apt-get install "
                    "bubblewrap");
    return launch->bubblewrap != NULL;
}

/* It is the slowest part of a launch, and holds nothing yet. Inside a Jail, the network is not
 * settled so early. */
static bool
order_frame(Launch *launch, GError **error)
{
    if (!launch_find_bubblewrap(launch, error))
        return false;
    FrameOrder order = {launch->bubblewrap, launch->places->libexec, launch_may_nest(launch)};
    return launch->places->outer != NULL || (launch->frame = frame_new(&order, error)) != NULL;
}

/* What depends on the agent, and must be done before any secret is loaded. */
static bool
settle_on(Launch *launch, const Agent *agent, bool dry, GError **error)
{
    launch->agent = agent;
    if (agent != NULL)
        settings_use_agent(launch->settings, agent);
    if (agent != NULL && !dry && !agent_record(agent, launch->places->state, error))
        return false;

    launch->exposure = exposure_new(launch->places, launch->project);
    if (!mounts_resolve(launch, error) || (!dry && !order_frame(launch, error)))
        return false;
    launch->mirrors = mirrors_read(launch->places, launch_is_bare(launch) ? NULL : launch->project,
                                   launch->exposure);
    if (!launch_is_bare(launch))
        launch->git = git_settings_read(launch->places, launch->project, launch->exposure);
    return true;
}

static bool
move_hosts(const Places *places, const char *origin, const char *repository, GError **error)
{
    g_autoptr(PersistentChange) change = persistent_begin(places->whitelist, error);
    bool has_moved = false;
    for (unsigned i = 0; change != NULL && i < change->list->len; i++) {
        Persistent *item = change->list->pdata[i];
        if (g_strcmp0(item->scope, origin) == 0) {
            g_free(item->scope);
            item->scope = g_strdup(repository);
            has_moved = true;
        }
    }
    return change != NULL && (!has_moved || persistent_commit(change, error));
}

/* The registry has followed already. Each step can be taken twice, so a kill loses nothing. */
static bool
follow_move(const Launch *launch, const char *folder, GError **error)
{
    const Places *places = launch->places;
    g_autofree char *origin = moves_origin(places, folder);
    if (origin != NULL &&
        (!trust_follow(places, folder, error) || !move_hosts(places, origin, folder, error)))
        return false;
    moves_finish(places, folder);
    return true;
}

static bool
follow_moves(const Launch *launch, GError **error)
{
    const Project *project = launch->project;
    return follow_move(launch, project->repository, error) &&
           (g_str_equal(project->root, project->repository) ||
            follow_move(launch, project->root, error));
}

bool
launch_select(Launch *launch, const Agent *agent, bool dry, GError **error)
{
    if (!settle_on(launch, agent, dry, error))
        return false;
    if (launch->places->outer != NULL)
        return nest_select(launch, error);

    g_autoptr(Message) reply =
        unlock_and_ask_json(launch->places, request_new(launch, dry), UNLOCK_ASKING, error);
    if (reply == NULL)
        return false;

    const json_t *account = json_object_get(reply->body, "account");
    if (account != NULL && (launch->account = account_from_json(account, error)) == NULL)
        return false;
    launch->project_name = g_strdup(message_text(reply, "project"));
    launch->lease = g_strdup(message_text(reply, "lease"));
    launch->lease_fd = g_steal_fd(&reply->fd);
    launch->key = g_steal_pointer(&reply->secret);
    place_state(launch, reply);
    if (!dry && !launch_is_bare(launch) && !follow_moves(launch, error))
        return false;

    launch->launch_dir = wire_path_get(json_object_get(reply->body, "post"));

    const json_t *key_files = json_object_get(reply->body, "keyFiles");
    launch->key_files = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(key_files); i++)
        g_ptr_array_add(launch->key_files,
                        g_strdup(json_string_value(json_array_get(key_files, i))));
    if (!launch_has_identity(launch))
        return true;
    launch->identity = identity_new(agent, launch->account, launch->settings->user, error);
    return launch->identity != NULL;
}

bool
launch_is_offline(const Launch *launch)
{
    return launch->agent != NULL && launch->agent->is_offline;
}

bool
launch_find_endpoints(Launch *launch, GError **error)
{
    if (launch->agent == NULL || launch->agent->offer_endpoints == NULL || launch_is_bare(launch))
        return true;

    GPtrArray *list = NULL;
    if (!settings_get_endpoints(launch->settings, launch_is_offline(launch), &list, error))
        return false;
    if (list == NULL && launch_is_offline(launch)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "%s needs an Endpoint, and localAi is turned off. Set \"enable: true\" there.",
                    agent_verb(launch->agent));
        return false;
    }
    if (list == NULL)
        return true;

    g_autoptr(GError) failure = NULL;
    launch->endpoints = endpoints_new(launch->places, list);
    if (launch->places->outer == NULL &&
        !endpoints_probe(launch->endpoints, launch->lease, &failure))
        say("warning: the Endpoints were not probed: %s", failure->message);
    return true;
}

bool
launch_has_live_login(const Launch *launch)
{
    return launch->lease != NULL && launch->account != NULL &&
           launch->account->type == ACCOUNT_OAUTH;
}
