#include "launcher/policy/compose.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/toolchain.h"
#include "launcher/policy/administrator.h"
#include "launcher/policy/agent-setup.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/files/installed.h"
#include "launcher/policy/git/equip.h"
#include "launcher/policy/inner.h"
#include "launcher/policy/managers.h"
#include "launcher/policy/nesting.h"
#include "launcher/policy/network/network.h"
#include "launcher/policy/packages/packages.h"
#include "launcher/policy/sealed.h"
#include "launcher/policy/status.h"
#include "launcher/policy/tools/command.h"
#include "launcher/policy/tools/podman.h"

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

static bool
grant_files(Policy *policy, const Request *request, const Session *session, GError **error)
{
    g_autoptr(Trace) home = path_trace(request->places->home);
    policy_add_links(policy, home);
    if (home_is_writable(request))
        home_compose(policy, request);
    policy_grant(policy, GRANT_WRITE, request->project->root, NULL)->scan_level =
        mounts_project_scan_level(request);
    policy_grant(policy, GRANT_OWN, session->state->directory, NULL)->scan_level =
        SCAN_LEVEL_RECORDS;
    policy->guard.exchange = g_strdup(session->state->exchange);
    if (session->login_directory != NULL)
        policy_grant(policy, GRANT_OWN, session->login_directory, SESSION_LOGIN_PATH);
    if (!mounts_compose(policy, request, session, error))
        return false;
    if (session->has_broker) /* otherwise what is at those paths is the outer Jail's own */
        mounts_mask_logins(policy, request, session);
    if (request_is_bare(request))
        return true;

    git_guard(policy, request->places, request->project);
    return devices_compose(policy, request, error) &&
           context_compose(policy, request, session, error);
}

/* What the user has installed beside the programs on PATH. */
static void
grant_installed(Policy *policy, const Request *request, const Session *session)
{
    Toolchain toolchain = {policy, request->exposure, request->project->root};
    managers_link_caches(policy, session->state);
    looks_compose(&toolchain);
    if (request_is_bare(request))
        return;
    downloads_compose(&toolchain, request, session);
    venv_compose(&toolchain, request);
}

static void
share(Policy *policy, const char *state, const char *below, const char *name)
{
    g_autofree char *path = g_build_filename(state, below, NULL);
    g_autofree char *shared = g_build_filename(SESSION_LOGIN_PATH, name, NULL);
    link_list_add(policy->persistent_links, path, shared);
}

static void
prepare_agent(Policy *policy, const Request *request, const Session *session)
{
    const Agent *agent = request->agent;
    const char *state = session->state->directory;

    /* Under an API key, or offline, it leads to memory: a login there would outrank the key at the
     * next launch. */
    if (agent->credential_variable == NULL && agent->credential_path != NULL)
        share(policy, state, agent->credential_path, agent->credential_file);
    if (agent->lock_file != NULL)
        share(policy, state, agent->lock_file, agent->lock_file);
    if (agent->racy_host != NULL && session->login_directory != NULL) {
        policy->refresh_lock.host = g_strdup(agent->racy_host);
        policy->refresh_lock.lock = g_strconcat(session->login_directory, ".turn", NULL);
        policy->refresh_lock.file =
            g_build_filename(session->login_directory, agent->credential_file, NULL);
    }
}

/* The link is made inside, and must not land in a folder of the user's. */
static bool
place_credential(Policy *policy, const Request *request, const Session *session, GError **error)
{
    Template values = session_template(request, session);
    const char *typed = SETTING(request->settings, as_agent.credential_file);
    g_autofree char *path = typed != NULL ? template_fill_path(&values, typed, "/", error) : NULL;
    if (path == NULL)
        return typed == NULL;

    g_autofree char *real = path_real(path);
    for (unsigned i = 0; !path_is_within(path, values.state) && i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (path_is_within(path, grant->target) || path_is_within(real, grant->target))
            return fail_with(
                error,
                "the credentialFile of %s lies in %s, which is your own folder here. Put it below {state}/, or launch without that mount or the profile full.",
                request->agent->name, grant->target);
    }
    g_autofree char *shared =
        g_build_filename(SESSION_LOGIN_PATH, request->agent->credential_file, NULL);
    link_list_add(policy->persistent_links, path, shared);
    return true;
}

static char *
choose_directory(const Request *request, const Session *session, bool is_agent, GError **error)
{
    Template values = session_template(request, session);
    const char *typed = is_agent && !request_is_bare(request)
                            ? SETTING(request->settings, as_agent.directory)
                            : NULL;
    return typed != NULL ? template_fill_path(&values, typed, request->project->root, error)
                         : g_strdup(request->cwd);
}

/* The one place where the key enters a Policy. */
static bool
place_key(Policy *policy, const Request *request, const Session *session, PolicyInputs *given,
          GError **error)
{
    if (session->key_route == KEY_NONE)
        return true;
    policy->secret_variable = g_strdup(session->identity->key_variable);
    policy->secret = g_steal_pointer(&given->key);
    if (session->key_route == KEY_TO_RELAY && !sealed_take_key(policy, request, session, error))
        return false;
    if (session_is_sealed(session))
        sealed_redirect(policy, session);
    return true;
}

static bool
equip_agent(Policy *policy, const Request *request, const Session *session, bool is_agent,
            GError **error)
{
    prepare_agent(policy, request, session);
    return place_credential(policy, request, session, error) &&
           setup_agent(policy, request, session, is_agent, error);
}

/* What an inner Jail has from the outer one instead: the guard, and the Sandbox. */
static bool
outermost_compose(Policy *policy, const Request *request, const Session *session, GError **error)
{
    if (!request_is_bare(request))
        secrets_compose(policy, request);
    return network_compose(policy, request, session, error) &&
           (session->key_route != KEY_TO_RELAY || sealed_deny_list(policy, session, error)) &&
           podman_compose(policy, request, session, error);
}

static bool
set_basics(Policy *policy, const Request *request, const Session *session,
           const PolicyInputs *given, GError **error)
{
    policy->arguments = g_strdupv(given->command);
    policy->directory = choose_directory(request, session, given->is_agent, error);
    policy->may_nest = request_may_nest(request);
    policy->home = g_strdup(request->places->real_home);
    policy->may_browse = session->identity != NULL && session->identity->login != NULL;
    if (session->account != NULL)
        policy->title = g_strdup_printf("[%s]", session->account->name);

    hide_private(policy, request->places, request->exposure);
    lock_own_files(policy, request);
    secrets_filter_etc(policy, request);
    for (unsigned i = 0; i < session->key_files->len; i++)
        policy_mask(policy, session->key_files->pdata[i]);
    return policy->directory != NULL;
}

Whitelist *
compose_policy(Policy *policy, const Request *request, const Session *session, PolicyInputs *given,
               GError **error)
{
    bool is_agent = given->is_agent;
    if (!set_basics(policy, request, session, given, error) ||
        !grant_files(policy, request, session, error) ||
        !environment_compose(policy, request, session, given->mirrors, error) ||
        !command_compose(policy, request, session, is_agent, given->bubblewrap, error))
        return NULL;
    grant_installed(policy, request, session);
    if (!place_key(policy, request, session, given, error) ||
        (request->agent != NULL && !equip_agent(policy, request, session, is_agent, error)) ||
        !administrator_grant(policy, request, error) ||
        !(session->has_broker ? outermost_compose : inner_compose)(policy, request, session, error))
        return NULL;
    packages_compose(policy, request, session, given->mirrors);
    if (!request_is_bare(request))
        git_equip(policy, request, session, given->git);
    if (request->is_dry && home_is_writable(request))
        home_assume_prepared(policy, request->places);

    g_autoptr(Whitelist) hosts = network_hosts_in_force(policy, error);
    if (hosts == NULL)
        return NULL;
    status_compose(policy, request, session, hosts);
    if (policy->may_nest && !inherited_compose(policy, request, session, given->bubblewrap, error))
        return NULL;
    return g_steal_pointer(&hosts);
}
