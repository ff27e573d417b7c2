/* slop AGENT, slop run, slop shell, slop accounts login. */
#include "launcher/verbs/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "launcher/api-key.h"
#include "launcher/browser.h"
#include "launcher/compose.h"
#include "launcher/environment.h"
#include "launcher/error.h"
#include "launcher/files/files.h"
#include "launcher/managers.h"
#include "launcher/network/network.h"
#include "launcher/report.h"
#include "launcher/say.h"

static bool
fetch_key(Launch *launch, GError **error)
{
    const Account *account = launch->account;
    if (account == NULL || account->type != ACCOUNT_APIKEY || account_key_is_in_vault(account))
        return true;
    launch->key = api_key_fetch(account, launch->places, launch->exposure, error);
    return launch->key != NULL;
}

static bool
make_mount_point(const State *state, const char *target, bool is_folder, GError **error)
{
    g_autofree char *below = is_folder ? g_strdup(target + strlen(state->directory) + 1)
                                       : g_path_get_dirname(target + strlen(state->directory) + 1);
    const char *name = strrchr(target, '/') + 1;
    g_autofd int folder = tree_make_folder(state->directory, below, 0700);
    struct stat status;
    if (folder >= 0 &&
        (is_folder ||
         ((mknodat(folder, name, S_IFREG | 0600, 0) == 0 || errno == EEXIST) &&
          fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))))
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s should be a plain %s, and a link or the like is in the way. Remove that.",
                target, is_folder ? "folder" : "file");
    return false;
}

static bool
make_mount_points(const State *state, const Policy *policy, GError **error)
{
    for (unsigned i = 0; i < policy->overlays->len; i++)
        if (!make_mount_point(state, ((const Link *)policy->overlays->pdata[i])->path, false,
                              error))
            return false;
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->kind == GRANT_OVER && !make_mount_point(state, grant->target, true, error))
            return false;
    }
    return true;
}

static bool
create_directories(const Launch *launch, const Policy *policy, GError **error)
{
    const char *const folders[] = {launch->places->scans,
                                   launch->account == NULL ? launch->login_directory : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (folders[i] != NULL && g_mkdir_with_parents(folders[i], 0700) < 0) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m", folders[i]);
            return false;
        }
    }
    return state_create(launch->state, error) && managers_create_caches(launch->state, error) &&
           make_mount_points(launch->state, policy, error) &&
           exposure_record(launch->exposure, launch->project, error);
}

typedef struct {
    const Launch *launch;
    const Policy *policy;
    const Whitelist *hosts;
} Announcement;

static void
announce(const Survey *survey, void *data)
{
    const Announcement *what = data;
    if (!options_has(what->launch->options, OPTION_QUIET))
        report_banner(what->launch, what->policy, what->hosts, survey);
    report_warnings(survey);
    if (what->launch->endpoints != NULL)
        endpoints_warn(what->launch->endpoints);
}

static void
attend(const Launch *launch, Jail *jail)
{
    Browser browser = {0};
    if (launch->is_login && launch->identity->login->callback != NULL)
        browser_expect(&browser, jail, launch->identity->login->callback);

    /* Only a live login needs a broker while the command runs. */
    int lease = launch_has_live_login(launch) ? launch->lease_fd : -1;
    int request = -1;
    for (JailEvent event; (event = jail_wait(jail, lease, &request)) != JAIL_ENDED;) {
        if (event == JAIL_BROWSES)
            browser_open(&browser, jail, launch, request);
        else if (!launch_revive_broker(launch))
            lease = -1;
    }
    browser_end(&browser);
}

/* The login is sealed while the kernel takes the Jail down. */
static int
see_out(Launch *launch, const Policy *policy, Jail *jail)
{
    attend(launch, jail);
    g_autoptr(GError) unsealed = NULL;
    launch_release(launch, UNLOCK_SILENTLY, &unsealed);
    g_autoptr(Outcome) outcome = jail_finish(jail);

    report_outcome(launch, policy, outcome);
    if (launch->endpoints != NULL)
        endpoints_warn_afterwards(launch->endpoints);
    if (g_error_matches(unsealed, VAULT_ERROR, VAULT_LOCKED) && say_can_ask()) {
        say("slop: the vault was locked meanwhile, and the login is not sealed yet.");
        g_clear_error(&unsealed);
        launch_release(launch, UNLOCK_ASKING, &unsealed);
    }
    if (unsealed != NULL)
        say("warning: %s", unsealed->message);

    /* A shell leaves its loop or script only if the job has died of SIGINT, and reports that as 130
     * too. A session's leader has no shell above it. */
    if (outcome->interrupted && getsid(0) != getpid())
        kill(0, SIGINT);
    return outcome->status;
}

static int
run_jailed(Launch *launch, char **command, bool is_agent, GError **error)
{
    bool dry = options_has(launch->options, OPTION_DRY_RUN);
    if (!launch_find_endpoints(launch, error) || (!dry && !fetch_key(launch, error)))
        return -1;

    g_autofree char *bubblewrap = compose_bubblewrap(launch, error);
    if (bubblewrap == NULL || (!dry && !git_prepare(launch->project, error)))
        return -1;

    g_autoptr(Policy) policy = compose_policy(launch, command, is_agent, error);
    g_autoptr(Whitelist) hosts = policy != NULL ? network_hosts_in_force(policy, error) : NULL;
    g_autofree char *pasta = NULL;
    if (hosts == NULL ||
        (policy->mode == NETWORK_UNRESTRICTED && (pasta = compose_pasta(launch, error)) == NULL))
        return -1;

    JailPrograms programs = {bubblewrap, pasta, launch->places->libexec};
    g_autoptr(GPtrArray) plan = jail_plan(policy, &programs, error);
    if (plan == NULL)
        return -1;
    if (dry || options_has(launch->options, OPTION_DEBUG))
        report_plan(launch, policy, hosts, plan, dry ? say_result : say_debug);
    if (dry)
        return 0;

    if (!create_directories(launch, policy, error) ||
        !secrets_run_scanner(policy, launch, &programs, error) ||
        !environment_run_commands(policy, launch, error))
        return -1;

    JailStart how = {launch->lease_fd, announce, &(Announcement){launch, policy, hosts}};
    Jail *jail = jail_start(policy, plan, &programs, &how, error);
    return jail != NULL ? see_out(launch, policy, jail) : -1;
}

static int
select_and_run(Launch *launch, const Agent *agent, char **command, bool is_agent, GError **error)
{
    int status = launch_select(launch, agent, options_has(launch->options, OPTION_DRY_RUN), error)
                     ? run_jailed(launch, command, is_agent, error)
                     : -1;
    /* After a refusal too, so that no live login outlasts it. */
    launch_release(launch, UNLOCK_SILENTLY, NULL);
    return status;
}

int
verb_agent(const Call *call, GError **error)
{
    const Agent *agent = NULL;
    g_autoptr(Launch) launch =
        launch_new_for_agent(call->places, call->options, call->verb, call->words, &agent, error);
    if (launch == NULL)
        return -1;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, agent->name);
    g_strv_builder_addv(builder, (const char **)call->words);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return select_and_run(launch, agent, command, true, error);
}

/* @as names the agent whose Slop Env the command gets, or is NULL. */
static int
run_command(const Call *call, const char *as, char **command, GError **error)
{
    if (as == NULL && options_has(call->options, OPTION_ACCOUNT)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "--account needs --as AGENT: without it, a command gets no credential.");
        return -1;
    }
    g_autoptr(Launch) launch =
        launch_new(call->places, call->options, !options_has(call->options, OPTION_DRY_RUN), error);
    const Agent *agent =
        launch != NULL && as != NULL ? settings_find_agent(launch->settings, as, error) : NULL;
    if (launch == NULL || (as != NULL && agent == NULL))
        return -1;
    return select_and_run(launch, agent, command, false, error);
}

int
verb_run(const Call *call, GError **error)
{
    if (call->words[0] == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "no command to run. Usage: slop run [OPTIONS] -- COMMAND...");
        return -1;
    }
    return run_command(call, options_get(call->options, OPTION_AS), call->words, error);
}

static int
run_shell(const Call *call, const char *as, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, environment_shell());
    g_strv_builder_addv(builder, (const char **)call->words);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return run_command(call, as, command, error);
}

int
verb_shell(const Call *call, GError **error)
{
    return run_shell(call, options_get(call->options, OPTION_AS), error);
}

int
verb_jail_shell(const Call *call, GError **error)
{
    return run_shell(call, "claude", error);
}

static GStrv
login_command(const Launch *launch, char **more, GError **error)
{
    if (launch->identity->login == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "Account %s is an API key, and has no login. Use one of --type oauth.",
                    launch->account->name);
        return NULL;
    }
    const char *callback = launch->identity->login->callback;
    if (callback != NULL && !browser_check_port(callback, error))
        return NULL;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, launch->agent->name);
    g_strv_builder_addv(builder, (const char **)launch->identity->login->login);
    g_strv_builder_addv(builder, (const char **)more);
    return g_strv_builder_end(builder);
}

int
verb_accounts_login(const Call *call, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    const char *name = call_account(call, error);
    g_autoptr(Launch) launch =
        name != NULL ? launch_new_for_login(call->places, call->options, name, error) : NULL;
    const Agent *agent =
        launch != NULL
            ? settings_find_agent(launch->settings, as != NULL ? as : agents[0].name, error)
            : NULL;
    if (agent_require_logins(agent, error) == NULL)
        return -1;

    g_auto(GStrv) command =
        launch_select(launch, agent, options_has(call->options, OPTION_DRY_RUN), error)
            ? login_command(launch, call->words + 1, error)
            : NULL;
    int status = command != NULL ? run_jailed(launch, command, true, error) : -1;
    launch_release(launch, UNLOCK_SILENTLY, NULL);
    return MIN(status, 1);
}
