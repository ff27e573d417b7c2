/* slop AGENT, slop run, slop shell, slop accounts login. */
#include "launcher/cli/verbs.h"

#include <signal.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "launcher/cli/report.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/host/say.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/packages/packages.h"
#include "launcher/run/browser.h"
#include "launcher/run/live-login.h"
#include "launcher/run/launch.h"

typedef struct {
    const Launch *launch;
    const Policy *policy;
    const Whitelist *hosts;
} Announcement;

static bool
announce(const Survey *survey, void *data, GError **error)
{
    const Announcement *what = data;
    if (!options_has(what->launch->options, OPTION_QUIET))
        report_banner(what->launch, what->policy, what->hosts, survey);
    report_warnings(survey);
    if (what->launch->endpoints != NULL && !what->policy->is_nested)
        endpoints_warn(what->launch->endpoints);
    return report_masked_settings(what->launch, what->policy, survey, error);
}

static void
attend(Launch *launch, const Policy *policy, Jail *jail)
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
        else
            lease = live_login_revive(launch, policy, jail) ? launch->lease_fd : -1;
    }
    browser_end(&browser);
}

/* The login is sealed while the kernel takes the Jail down. */
static int
see_out(Launch *launch, const Policy *policy, Jail *jail)
{
    attend(launch, policy, jail);
    g_autoptr(GError) unsealed = NULL;
    live_login_release(launch, &unsealed);
    progress_start("checking what the command has left");
    g_autoptr(Outcome) outcome = jail_finish(jail);
    progress_end();

    report_outcome(launch, policy, outcome);
    packages_report(policy, launch);
    if (launch->endpoints != NULL && !policy->is_nested)
        endpoints_warn_afterwards(launch->endpoints);
    g_autofree char *warning = unsealed != NULL ? disk_advise(unsealed->message) : NULL;
    if (warning != NULL)
        say("warning: %s", warning);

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
    g_autoptr(Prepared) prepared = prepared_new(launch, command, is_agent, dry, error);
    if (prepared == NULL)
        return -1;

    const Policy *policy = prepared->policy;
    report_variables(launch, prepared->plan);
    if (dry || options_has(launch->options, OPTION_DEBUG))
        report_plan(launch, policy, prepared->hosts, prepared->plan, dry ? say_result : say_debug);
    if (dry)
        return 0;

    JailStart how = {launch->lease_fd, announce, &(Announcement){launch, policy, prepared->hosts}};
    Jail *jail = prepared_start(prepared, launch, &how, error);
    return jail != NULL ? see_out(launch, policy, jail) : -1;
}

static int
select_and_run(Launch *launch, const Agent *agent, char **command, bool is_agent, GError **error)
{
    int status = launch_select(launch, agent, options_has(launch->options, OPTION_DRY_RUN), error)
                     ? run_jailed(launch, command, is_agent, error)
                     : -1;
    /* After a refusal too, so that no live login outlasts it. */
    live_login_release(launch, NULL);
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
run_command(const Call *call, const char *as, bool is_shell, GError **error)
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

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (is_shell)
        g_strv_builder_add(builder, environment_shell(launch->settings));
    g_strv_builder_addv(builder, (const char **)call->words);
    g_auto(GStrv) command = g_strv_builder_end(builder);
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
    return run_command(call, options_get(call->options, OPTION_AS), false, error);
}

int
verb_shell(const Call *call, GError **error)
{
    return run_command(call, options_get(call->options, OPTION_AS), true, error);
}

int
verb_jail_shell(const Call *call, GError **error)
{
    return run_command(call, "claude", true, error);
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
    if (launch == NULL)
        return -1;
    const Agent *agent =
        settings_find_agent(launch->settings, as != NULL ? as : agents[0].name, error);
    if (agent_require_logins(agent, error) == NULL)
        return -1;

    g_auto(GStrv) command =
        launch_select(launch, agent, options_has(call->options, OPTION_DRY_RUN), error)
            ? login_command(launch, call->words + 1, error)
            : NULL;
    int status = command != NULL ? run_jailed(launch, command, true, error) : -1;
    live_login_release(launch, NULL);
    return MIN(status, 1);
}
