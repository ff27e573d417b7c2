/* slop AGENT, slop run, slop shell. */
#include "launcher/verbs/verbs.h"

#include <signal.h>
#include <unistd.h>

#include "launcher/api-key.h"
#include "launcher/compose.h"
#include "launcher/environment.h"
#include "launcher/error.h"
#include "launcher/git.h"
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
create_directories(const Launch *launch, GError **error)
{
    if (launch->agent != NULL && launch->account == NULL &&
        g_mkdir_with_parents(launch->login_directory, 0700) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot create %s: %m",
                    launch->login_directory);
        return false;
    }
    return state_create(launch->state, error) &&
           exposure_record(launch->exposure, launch->project, error);
}

/* The login is sealed while the kernel takes the Jail down. */
static int
see_out(Launch *launch, Jail *jail)
{
    jail_wait(jail);
    g_autoptr(GError) unsealed = NULL;
    launch_release(launch, &unsealed);
    g_autoptr(Outcome) outcome = jail_finish(jail);

    report_outcome(launch, outcome);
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
    if (!dry && !fetch_key(launch, error))
        return -1;

    g_autofree char *bubblewrap = compose_bubblewrap(launch, error);
    if (bubblewrap == NULL || (!dry && !git_prepare(launch->project, error)))
        return -1;

    JailPrograms programs = {bubblewrap, launch->places->libexec};
    g_autoptr(Policy) policy = compose_policy(launch, command, is_agent, error);
    g_autoptr(GPtrArray) plan = policy != NULL ? jail_plan(policy, &programs, error) : NULL;
    if (plan == NULL)
        return -1;
    if (dry || options_has(launch->options, OPTION_DEBUG))
        report_plan(launch, policy, plan, dry ? say_result : say_debug);
    if (dry)
        return 0;

    if (!create_directories(launch, error))
        return -1;
    if (!options_has(launch->options, OPTION_QUIET))
        report_banner(launch, policy);

    Jail *jail = jail_start(policy, plan, &programs, launch->lease_fd, error);
    return jail != NULL ? see_out(launch, jail) : -1;
}

static int
select_and_run(Launch *launch, const Agent *agent, char **command, bool is_agent, GError **error)
{
    if (!launch_select(launch, agent, options_has(launch->options, OPTION_DRY_RUN), error))
        return -1;

    int status = run_jailed(launch, command, is_agent, error);
    launch_release(launch, NULL); /* after a refusal, so that no live login outlasts it */
    return status;
}

static Launch *
begin(const Call *call, GError **error)
{
    return launch_new(call->places, call->options, !options_has(call->options, OPTION_DRY_RUN),
                      error);
}

int
verb_agent(const Call *call, GError **error)
{
    g_autoptr(Launch) launch = begin(call, error);
    if (launch == NULL)
        return -1;

    const Agent *agent =
        call->verb != NULL ? agent_find(call->verb, NULL) : launch->settings->agent;
    if (agent == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "nothing to start. Run `slop claude`, or set agent in " CONFIG_PROJECT_FILE
                    ". See: slop --help");
        return -1;
    }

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
    const Agent *agent = as != NULL ? agent_find(as, error) : NULL;
    if (as != NULL && agent == NULL)
        return -1;

    g_autoptr(Launch) launch = begin(call, error);
    return launch != NULL ? select_and_run(launch, agent, command, false, error) : -1;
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
