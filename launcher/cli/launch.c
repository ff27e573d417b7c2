/* slop AGENT, slop run, slop shell, slop accounts login. */
#include "launcher/cli/verbs.h"

#include <signal.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "launcher/cli/report.h"
#include "launcher/cli/trust.h"
#include "launcher/host/progress.h"
#include "launcher/policy/environment.h"
#include "launcher/run/browser.h"
#include "launcher/run/launch.h"
#include "launcher/run/live-login.h"
#include "launcher/run/packages.h"

static bool
announce(const Survey *survey, void *data, GError **error)
{
    const Launch *launch = data;
    if (!options_has(launch->request->options, OPTION_QUIET))
        report_banner(launch, survey);
    report_warnings(survey);
    if (launch->session->endpoints != NULL)
        endpoints_warn(launch->session->endpoints);
    return report_masked_settings(launch->request, launch->policy, survey, error);
}

static void
serve_until_end(const Launch *launch, Jail *jail)
{
    const Request *request = launch->request;
    const Policy *policy = launch->policy;
    Session *session = launch->session;
    Browser browser = {launch, jail, HELPER_NONE};
    if (request->is_login && session->identity->login->callback != NULL)
        browser_expect(&browser, session->identity->login->callback);

    /* Only a live login needs a broker while the command runs. */
    int lease = session_has_live_login(session) ? session->lease_fd : -1;
    int page = -1;
    for (JailEvent event; (event = jail_wait(jail, lease, &page)) != JAIL_ENDED;) {
        if (event == JAIL_BROWSES)
            browser_open(&browser, page);
        else
            lease = live_login_revive(request, session, policy, jail) ? session->lease_fd : -1;
    }
    browser_end(&browser);
}

/* The login is saved while the kernel takes the Jail down. */
static int
finish_launch(const Launch *launch, Jail *jail)
{
    const Request *request = launch->request;
    Session *session = launch->session;
    const Policy *policy = launch->policy;
    serve_until_end(launch, jail);
    g_autoptr(GError) unsaved = NULL;
    live_login_release(request, session, &unsaved);
    progress_start("checking what the command has left");
    g_autoptr(Outcome) outcome = jail_finish(jail);
    progress_end();

    report_outcome(request, session, policy, outcome);
    packages_report(policy, request, session->state, launch->inputs.mirrors);
    if (session->endpoints != NULL)
        endpoints_warn_afterwards(session->endpoints);
    g_autofree char *warning = unsaved != NULL ? disk_advise(unsaved->message) : NULL;
    if (warning != NULL)
        say("warning: %s", warning);

    /* A shell leaves its loop or script only if the job has died of SIGINT, and reports that as 130
     * too. A session's leader has no shell above it. */
    if (outcome->interrupted && getsid(0) != getpid())
        kill(0, SIGINT);
    return outcome->status;
}

/* @request may be NULL, with @error set. */
static Launch *
begin(Request *request, GError **error)
{
    return request != NULL
               ? launch_new(request, options_has(request->options, OPTION_DRY_RUN), error)
               : NULL;
}

/* The command is @first, unless that is NULL, and then @words. */
static int
run_jailed(Launch *launch, const char *first, char **words, bool is_agent, GError **error)
{
    const Request *request = launch->request;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (first != NULL)
        g_strv_builder_add(builder, first);
    g_strv_builder_addv(builder, (const char **)words);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    if (!launch_compose(launch, command, is_agent, error) || !launch_plan(launch, error))
        return -1;

    report_variables(request, launch->plan);
    if (request->is_dry || options_has(request->options, OPTION_DEBUG))
        report_plan(launch, request->is_dry ? say_result : say_debug);
    if (request->is_dry)
        return 0;

    Jail *jail = launch_start(launch, announce, error);
    return jail != NULL ? finish_launch(launch, jail) : -1;
}

static int
verb_agent(const Call *call, GError **error)
{
    g_autoptr(Request) request =
        request_new_for_agent(call->places, call->options, call->verb, call->words,
                              trust_prompt(!options_has(call->options, OPTION_DRY_RUN)), error);
    g_autoptr(Launch) launch = begin(request, error);
    return launch != NULL ? run_jailed(launch, request->agent->name, call->words, true, error) : -1;
}

/* slop run, slop shell and slop jail-shell. */
static int
verb_command(const Call *call, GError **error)
{
    bool is_shell = !g_str_equal(call->verb, "run");
    const char *as =
        g_str_equal(call->verb, "jail-shell") ? "claude" : options_get(call->options, OPTION_AS);
    if (!is_shell && call->words[0] == NULL)
        return call_misuse(error, "no command to run. Usage: slop run [OPTIONS] -- COMMAND...");
    if (as == NULL && options_has(call->options, OPTION_ACCOUNT))
        return call_misuse(error,
                           "--account needs --as AGENT: without it, a command gets no credential.");
    g_autoptr(Request) request =
        request_new(call->places, call->options, as,
                    trust_prompt(!options_has(call->options, OPTION_DRY_RUN)), error);
    const char *shell = request != NULL && is_shell ? environment_shell(request->settings) : NULL;
    g_autoptr(Launch) launch = begin(request, error);
    return launch != NULL ? run_jailed(launch, shell, call->words, false, error) : -1;
}

/* The agent's arguments. */
static GStrv
list_login_words(const Session *session, char **more, GError **error)
{
    const Support *login = session->identity->login;
    if (login == NULL)
        return fail_null(error,
                         "Account %s is an API key, and has no login. Use one of --type oauth.",
                         session->account->name);
    if (login->callback != NULL && !browser_check_port(login->callback, error))
        return NULL;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)login->login);
    g_strv_builder_addv(builder, (const char **)more);
    return g_strv_builder_end(builder);
}

static int
verb_accounts_login(const Call *call, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    const char *name = call_account(call, error);
    g_autoptr(Request) request =
        name != NULL ? request_new_for_login(call->places, call->options, name, error) : NULL;
    if (request == NULL)
        return -1;
    request->agent = agent_require_logins(
        settings_find_agent(request->settings, as != NULL ? as : agents[0]->name, error), error);

    g_autoptr(Launch) launch = request->agent != NULL ? begin(request, error) : NULL;
    g_auto(GStrv) words =
        launch != NULL ? list_login_words(launch->session, call->words + 1, error) : NULL;
    int status = words != NULL ? run_jailed(launch, request->agent->name, words, true, error) : -1;
    return MIN(status, 1);
}

const Verb launch_verbs[] = {
    {"AGENT", NULL, verb_agent, OPERANDS_AGENT, TAKES_POLICY | TAKES(DRY_RUN), "[ARGUMENTS...]",
     "Runs " AGENT_NAMES "or an agent that the configuration defines. Options "
     "come before its name, and everything after it is the agent's. A bare `slop` runs the "
     "configured agent. Called through a link that is named after an agent, slop launches that "
     "agent. `pi-local` and `opencode-local` run with no Account and no host, against ollama "
     "Endpoints on your loopback.",
     "  slop [OPTIONS] AGENT [ARGS...]      Run " AGENT_NAMES "or your own in a Jail\n"
     "  slop pi-local | opencode-local      The same, offline, against local ollama Endpoints\n"},
    {"run", NULL, verb_command, OPERANDS_COMMAND, TAKES_POLICY | TAKES(DRY_RUN) | TAKES(AS),
     "-- COMMAND...",
     "Runs any command, with no Account, credential or agent's hosts unless `--as` is given.",
     "  slop run [OPTIONS] -- COMMAND...    Run any command there\n"},
    {"shell", NULL, verb_command, OPERANDS_ARGUMENTS, TAKES_POLICY | TAKES(DRY_RUN) | TAKES(AS), "",
     "The same, for your shell.", "  slop shell [OPTIONS]                Run your shell there\n"},
    {"jail-shell", NULL, verb_command, OPERANDS_ARGUMENTS, TAKES_POLICY | TAKES(DRY_RUN), "",
     "The same as `slop shell --as claude`.",
     "  slop jail-shell                     The same as: slop shell --as claude\n\n"},
    {0},
};

const Verb login_verbs[] = {
    {"accounts", "login", verb_accounts_login, OPERANDS_ACCOUNT_AND_MORE,
     TAKES(AS) | TAKES(ALLOW) | TAKES(ENV) | TAKES(DRY_RUN), "NAME [--as AGENT] [-- ARGUMENTS...]",
     "Runs the agent's own login in a Jail with no project.",
     "  slop accounts login NAME [--as AGENT] [-- ARGS...] | logout NAME [--as AGENT]\n"},
    {0},
};
