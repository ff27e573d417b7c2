#include "launcher/policy/compose.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/error.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/agent-setup.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/downloads.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/files/looks.h"
#include "launcher/policy/files/venv.h"
#include "launcher/policy/git/equip.h"
#include "launcher/policy/managers.h"
#include "launcher/policy/network/network.h"
#include "launcher/policy/packages/packages.h"
#include "launcher/policy/sealed.h"
#include "launcher/policy/tools/command.h"
#include "launcher/policy/tools/podman.h"
#include "launcher/session/inner.h"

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

/* The project may be a dotfiles repository, or slop's own checkout. */
static void
lock_own_files(Policy *policy, const Launch *launch)
{
    g_autofree char *config_folder = g_path_get_dirname(launch->places->config_file);
    policy_lock(policy, config_folder);
    policy_lock(policy, launch->places->config_file);
    policy_lock(policy, launch->places->bin);
    policy_lock(policy, launch->places->libexec);
    if (launch->settings->named_file != NULL)
        policy_lock(policy, launch->settings->named_file);
}

static bool
grant_files(Policy *policy, const Launch *launch, GError **error)
{
    g_autoptr(Trace) home = path_trace(launch->places->home);
    policy_add_links(policy, home);
    if (home_is_writable(launch))
        home_compose(policy, launch);
    policy_grant(policy, GRANT_WRITE, launch->project->root, NULL)->scan_level =
        mounts_project_scan_level(launch);
    policy_grant(policy, GRANT_OWN, launch->state->directory, NULL)->scan_level =
        SCAN_LEVEL_RECORDS;
    policy->guard.exchange = g_strdup(launch->state->exchange);
    if (launch->login_directory != NULL)
        policy_grant(policy, GRANT_OWN, launch->login_directory, ENVIRONMENT_LOGIN_PATH);
    if (!mounts_compose(policy, launch, error))
        return false;
    if (launch_is_bare(launch))
        return true;

    git_guard(policy, launch->places, launch->project);
    if (launch->places->outer == NULL)
        secrets_compose(policy, launch);
    return devices_compose(policy, launch, error) && context_compose(policy, launch, error);
}

/* What the user has installed beside the programs on PATH. */
static void
grant_installed(Policy *policy, const Launch *launch)
{
    Toolchain toolchain = {policy, launch->exposure, launch->project->root};
    managers_link_caches(policy, launch->state);
    looks_compose(&toolchain);
    if (launch_is_bare(launch))
        return;
    downloads_compose(&toolchain, launch);
    venv_compose(&toolchain, launch);
}

static void
share(Policy *policy, const char *state, const char *below, const char *name)
{
    g_autofree char *path = g_build_filename(state, below, NULL);
    g_autofree char *shared = g_build_filename(ENVIRONMENT_LOGIN_PATH, name, NULL);
    link_list_add(policy->persistent_links, path, shared);
}

static void
prepare_agent(Policy *policy, const Launch *launch)
{
    const Agent *agent = launch->agent;
    const char *state = launch->state->directory;

    /* Under an API key, or offline, it leads to memory: a login there would outrank the key at the
     * next launch. */
    if (agent->credential_variable == NULL && agent->credential_path != NULL)
        share(policy, state, agent->credential_path, agent->credential_file);
    if (agent->lock_file != NULL)
        share(policy, state, agent->lock_file, agent->lock_file);
    if (agent->racy_host != NULL && launch->login_directory != NULL) {
        policy->turns.host = g_strdup(agent->racy_host);
        policy->turns.lock = g_strconcat(launch->login_directory, ".turn", NULL);
        policy->turns.file =
            g_build_filename(launch->login_directory, agent->credential_file, NULL);
    }
}

/* The link is made inside, and must not land in a folder of the user's. */
static bool
place_credential(Policy *policy, const Launch *launch, GError **error)
{
    Template values = launch_template(launch);
    const char *typed = SETTING(launch->settings, as_agent.credential_file);
    g_autofree char *path = typed != NULL ? template_fill_path(&values, typed, "/", error) : NULL;
    if (path == NULL)
        return typed == NULL;

    g_autofree char *real = path_real(path);
    for (unsigned i = 0; !path_is_within(path, values.state) && i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (path_is_within(path, grant->target) || path_is_within(real, grant->target)) {
            g_set_error(
                error, LAUNCHER_ERROR, ERROR_FAILED,
                "the credentialFile of %s lies in %s, which is your own folder here. Put it below {state}/, or launch without that mount or the profile full.",
                launch->agent->name, grant->target);
            return false;
        }
    }
    g_autofree char *shared =
        g_build_filename(ENVIRONMENT_LOGIN_PATH, launch->agent->credential_file, NULL);
    link_list_add(policy->persistent_links, path, shared);
    return true;
}

static char *
choose_directory(const Launch *launch, bool is_agent, GError **error)
{
    Template values = launch_template(launch);
    const char *typed =
        is_agent && !launch_is_bare(launch) ? SETTING(launch->settings, as_agent.directory) : NULL;
    return typed != NULL ? template_fill_path(&values, typed, launch->project->root, error)
                         : g_strdup(launch->cwd);
}

static bool
equip_agent(Policy *policy, Launch *launch, bool is_agent, GError **error)
{
    if (launch->identity != NULL) {
        policy->secret_variable = g_strdup(launch->identity->key_variable);
        policy->secret = g_steal_pointer(&launch->key);
    }
    if (sealed_is_on(launch) && !sealed_take_key(policy, launch, error))
        return false;
    if (sealed_is_on(launch))
        sealed_redirect(policy, launch);
    prepare_agent(policy, launch);

    Endpoints *endpoints = launch->endpoints;
    if (endpoints != NULL && launch->places->outer == NULL)
        endpoints_collect(endpoints, ENDPOINTS_WAIT_MILLISECONDS, NULL);
    return place_credential(policy, launch, error) &&
           (endpoints == NULL ||
            endpoints_offer(endpoints, policy, launch->agent, launch->identity, is_agent, error)) &&
           setup_agent(policy, launch, is_agent, error);
}

static bool
connect_up(Policy *policy, const Launch *launch, GError **error)
{
    if (launch->places->outer != NULL)
        return nest_compose(policy, launch, error);
    return network_compose(policy, launch, error) &&
           (!sealed_is_on(launch) || sealed_deny_list(policy, launch, error)) &&
           podman_compose(policy, launch, error);
}

Policy *
compose_policy(Launch *launch, char **command, bool is_agent, const char *bubblewrap,
               GError **error)
{
    g_autoptr(Policy) policy = policy_new();
    policy->arguments = g_strdupv(command);
    policy->directory = choose_directory(launch, is_agent, error);
    if (policy->directory == NULL)
        return NULL;
    policy->may_nest = launch_may_nest(launch);
    policy->home = g_strdup(launch->places->real_home);
    policy->may_browse = launch->identity != NULL && launch->identity->login != NULL;
    if (launch->account != NULL)
        policy->title = g_strdup_printf("[%s]", launch->account->name);

    hide_private(policy, launch->places, launch->exposure);
    lock_own_files(policy, launch);
    secrets_filter_etc(policy, launch);
    for (unsigned i = 0; i < launch->key_files->len; i++)
        policy_mask(policy, launch->key_files->pdata[i]);
    if (!grant_files(policy, launch, error) || !environment_compose(policy, launch, error) ||
        !command_compose(policy, launch, is_agent, bubblewrap, error))
        return NULL;
    grant_installed(policy, launch);
    if ((launch->agent != NULL && !equip_agent(policy, launch, is_agent, error)) ||
        !administrator_grant(policy, launch, error) || !connect_up(policy, launch, error))
        return NULL;
    packages_compose(policy, launch);
    if (!launch_is_bare(launch))
        git_equip(policy, launch);
    return g_steal_pointer(&policy);
}

char *
compose_pasta(const Launch *launch, GError **error)
{
    char *found = toolchain_find_named(launch->exposure, "pasta");
    if (found == NULL)
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "an unrestricted network needs pasta, which is not on PATH. Install it, as with: sudo apt-get install passt");
    return found;
}
