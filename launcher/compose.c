#include "launcher/compose.h"

#include <string.h>
#include <unistd.h>

#include "accounts/provider.h"
#include "launcher/environment.h"
#include "launcher/error.h"
#include "launcher/git.h"
#include "launcher/toolchain.h"

/* Slop's secrets, other launches' state, and the sockets that would run a program for a Jail. */
static void
hide_private(Policy *policy, const Places *places)
{
    static const char *const in_runtime[] = {"slop", "bus", "systemd", "podman", "docker.sock"};

    policy_hide(policy, places->state);
    policy_hide(policy, places->vault_key);
    policy_hide(policy, places->shared_memory);
    g_auto(GStrv) roots = exposure_state_roots(places);
    for (char **root = roots; *root != NULL; root++)
        policy_hide(policy, *root);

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

static void
grant_own(Policy *policy, const Launch *launch)
{
    g_autoptr(Trace) home = path_trace(launch->places->home);
    policy_add_links(policy, home);

    policy_grant(policy, GRANT_WRITE, launch->project->root, NULL);
    git_guard(policy, launch->project);
    policy_grant(policy, GRANT_OWN, launch->state->directory, NULL);
    if (launch->login_directory != NULL)
        policy_grant(policy, GRANT_OWN, launch->login_directory, ENVIRONMENT_LOGIN_PATH);
}

/* A link, which is cheaper than a mount. The plan drops it if anything else lies in ~/.cache. */
static void
link_cache(Policy *policy, const Launch *launch)
{
    g_autofree char *cache = g_build_filename(policy->home, ".cache", NULL);
    link_list_add(policy->links, cache, launch->state->cache);
}

/* Installers put agents in ~/.local/bin, which a shell may not have on PATH yet. */
static char *
find_agent(const Launch *launch)
{
    g_autofree char *local = g_build_filename(launch->places->home, ".local", "bin", NULL);
    g_autofree char *search = g_strconcat(toolchain_search_path(), ":", local, NULL);
    return toolchain_find(launch->exposure, launch->agent->name, search);
}

static bool
set_agent_program(Policy *policy, const Launch *launch, const char *installed, GError **error)
{
    if (installed != NULL) {
        policy->program = g_strdup(installed);
        return true;
    }

    /* The project's own copy needs no mount, and runs only in the project's Jail. */
    g_autofree char *tainted = g_find_program_in_path(launch->agent->name);
    g_autofree char *real = tainted != NULL ? path_real(tainted) : NULL;
    if (real != NULL && path_is_within(real, launch->project->root)) {
        policy->program = g_steal_pointer(&real);
        return true;
    }

    g_set_error(error, LAUNCHER_ERROR, ERROR_NOT_FOUND, "%s %s. Install it: %s",
                tainted != NULL ? tainted : launch->agent->name,
                tainted != NULL ? "is not used, since another project's Jail could have written it"
                                : "is not on PATH",
                launch->agent->install_command);
    return false;
}

static bool
grant_programs(Policy *policy, const Launch *launch, const char *name, bool is_agent,
               GError **error)
{
    Toolchain toolchain = {policy, launch->exposure, launch->project->root};
    toolchain_grant_path(&toolchain);
    toolchain_grant_program(&toolchain, environment_shell());

    g_autofree char *agent = launch->agent != NULL ? find_agent(launch) : NULL;
    if (agent != NULL)
        toolchain_grant_program(&toolchain, agent);
    if (is_agent)
        return set_agent_program(policy, launch, agent, error);

    g_autofree char *path = strchr(name, '/') != NULL
                                ? g_canonicalize_filename(name, launch->cwd)
                                : toolchain_find(launch->exposure, name, toolchain_search_path());
    if (path != NULL)
        toolchain_grant_program(&toolchain, path);
    policy->program = g_strdup(name);
    return true;
}

static bool
allow_all(Policy *policy, const char *const *entries, GError **error)
{
    for (; *entries != NULL; entries++)
        if (!whitelist_add(policy->hosts, *entries, error))
            return false;
    return true;
}

static bool
allow_hosts(Policy *policy, const Launch *launch, const Provider *provider, GError **error)
{
    g_auto(GStrv) users = whitelist_entries(launch->settings->user->hosts);
    g_auto(GStrv) projects = whitelist_entries(launch->settings->project->hosts);
    return (launch->agent == NULL || allow_all(policy, launch->agent->hosts, error)) &&
           (provider == NULL || allow_all(policy, provider->hosts, error)) &&
           allow_all(policy, (const char *const *)users, error) &&
           allow_all(policy, (const char *const *)projects, error) &&
           allow_all(policy, options_get_all(launch->options, OPTION_ALLOW), error);
}

static void
skip_first_run(Policy *policy, const Launch *launch)
{
    const char *key = policy->secret != NULL ? (const char *)policy->secret->bytes : NULL;
    g_autoptr(json_t) values = launch->agent->first_run(launch->project->root, key);
    g_autofree char *json = json_dumps(values, JSON_COMPACT);
    g_autofree char *file =
        g_build_filename(launch->state->directory, launch->agent->first_run_file, NULL);
    policy_preset(policy, file, json);
}

Policy *
compose_policy(Launch *launch, char **command, bool is_agent, GError **error)
{
    const Account *account = launch->account;
    const Provider *provider = account != NULL ? provider_find(account->provider, NULL) : NULL;

    g_autoptr(Policy) policy = policy_new();
    policy->arguments = g_strdupv(command);
    policy->directory = g_strdup(launch->cwd);
    policy->home = g_strdup(launch->places->real_home);
    hide_private(policy, launch->places);
    lock_own_files(policy, launch);
    for (unsigned i = 0; i < launch->key_files->len; i++)
        policy_mask(policy, launch->key_files->pdata[i]);
    grant_own(policy, launch);
    if (!allow_hosts(policy, launch, provider, error) ||
        !environment_compose(policy, launch, error) ||
        !grant_programs(policy, launch, command[0], is_agent, error))
        return NULL;
    link_cache(policy, launch);

    if (provider != NULL && account->type == ACCOUNT_APIKEY) {
        policy->secret_variable = g_strdup(provider->key_variable);
        policy->secret = g_steal_pointer(&launch->key);
    }
    if (launch->agent != NULL)
        skip_first_run(policy, launch);
    return g_steal_pointer(&policy);
}

char *
compose_bubblewrap(const Launch *launch, GError **error)
{
    const char *named = launch->settings->user->bubblewrap;
    g_autofree char *folder = named != NULL ? g_path_get_dirname(named) : NULL;
    g_autofree char *name = named != NULL ? g_path_get_basename(named) : g_strdup("bwrap");
    char *found =
        toolchain_find(launch->exposure, name, named != NULL ? folder : toolchain_search_path());

    if (found == NULL && named != NULL)
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "there is no bubblewrap at %s, or it lies in a project. Correct bwrapPath in %s.",
            named, launch->places->config_file);
    else if (found == NULL)
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "bubblewrap (bwrap) is not on PATH. Install it, as with: sudo apt-get install "
                    "bubblewrap");
    return found;
}
