/* slop AGENT, slop run, slop shell, slop accounts login. */
#include "launcher/cli/verbs.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "jail/control.h"
#include "launcher/cli/report.h"
#include "launcher/cli/trust.h"
#include "launcher/host/outside.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/environment.h"
#include "launcher/run/browser.h"
#include "launcher/run/gestures.h"
#include "launcher/run/grants.h"
#include "launcher/run/launch.h"
#include "launcher/run/live-login.h"
#include "launcher/run/packages.h"
#include "launcher/run/renewal.h"
#include "launcher/session/owner.h"

static bool
announce(const Survey *survey, void *data, GError **error)
{
    const Launch *launch = data;
    if (!launch->is_trial && !options_has(launch->request->options, OPTION_QUIET))
        report_banner(launch, survey);
    report_warnings(survey);
    if (!launch->is_trial && launch->session->endpoints != NULL)
        endpoints_warn(launch->session->endpoints);
    return report_masked_settings(launch->request, launch->policy, survey, error);
}

/* It passes on no notification of a terminal's. The @line has no "#", which it would expand. */
static void
tell_tmux(const Request *request, const char *line)
{
    g_autofree char *tmux =
        g_getenv("TMUX") != NULL ? toolchain_find_named(request->exposure, "tmux") : NULL;
    g_auto(GStrv) environment = tmux != NULL ? outside_environment(request->exposure) : NULL;
    if (tmux != NULL)
        g_spawn_async("/", (char *[]){tmux, "display-message", "-d", "10000", (char *)line, NULL},
                      environment, G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                      NULL, NULL, NULL);
}

static void
tell_of_server(const Launch *launch, Jail *jail, int port)
{
    g_autofree char *line = g_strdup_printf(
        "slop: the Jail has a server at port %d. To open it, run: slop grant --publish %d --launch %d",
        port, port, getpid());
    if (options_has(launch->request->options, OPTION_QUIET))
        return;
    if (!jail_show(jail, line))
        say("%s", line);
    else if (launch->inputs.is_agent)
        tell_tmux(launch->request, line);
}

/* Leaves in @servers the ports that were not published by then. */
static void
serve_until_end(const Launch *launch, Jail *jail, GArray *servers, Renewal *renewal)
{
    const Request *request = launch->request;
    const Policy *policy = launch->policy;
    Session *session = launch->session;
    Browser browser = {launch, jail, HELPER_NONE};
    if (request->is_login && session->identity->login->callback != NULL)
        browser_expect(&browser, session->identity->login->callback);

    /* Only a live login needs a broker while the command runs. */
    int lease = session_has_live_login(session) ? session->lease_fd : -1;
    Grants grants = {launch, jail};
    int given = -1;
    for (JailEvent event; (event = jail_wait(jail, lease, &given)) != JAIL_ENDED;) {
        if (event == JAIL_BROWSES) {
            browser_open(&browser, given);
        } else if (event == JAIL_CALLED) {
            grants_answer(&grants, given);
        } else if (event == JAIL_GESTURE) {
            gestures_answer(launch, jail, given);
        } else if (event == JAIL_KEY_REFUSED) {
            renewal_start(renewal, launch, given);
        } else if (event == JAIL_WATCHED) {
            lease = live_login_revive(request, session, policy, jail) ? session->lease_fd : -1;
        } else if (!request_is_bare(request)) {
            tell_of_server(launch, jail, given);
            g_array_append_val(servers, given);
        }
    }
    browser_end(&browser);

    const GArray *published = grants_policy(&grants)->publish;
    for (unsigned i = servers->len; i-- > 0;) {
        bool is_published = false;
        for (unsigned j = 0; j < published->len; j++)
            is_published |=
                g_array_index(published, PortPair, j).target == g_array_index(servers, int, i);
        if (is_published)
            g_array_remove_index(servers, i);
    }
    grants_end(&grants);
}

/* Behind an agent's screen, the user may have missed the first word of them. */
static void
recall_servers(const Launch *launch, const GArray *servers)
{
    if (!launch->inputs.is_agent || !isatty(STDIN_FILENO) ||
        options_has(launch->request->options, OPTION_QUIET))
        return;
    for (unsigned i = 0; i < servers->len; i++)
        say("slop: the Jail had a server at port %d. To open one while it runs: slop grant --publish %d",
            g_array_index(servers, int, i), g_array_index(servers, int, i));
}

/* The login is saved while the kernel takes the Jail down. */
static int
finish_launch(const Launch *launch, Jail *jail)
{
    const Request *request = launch->request;
    Session *session = launch->session;
    const Policy *policy = launch->policy;
    g_autoptr(GArray) servers = g_array_new(FALSE, FALSE, sizeof(int));
    Renewal renewal = {0};
    serve_until_end(launch, jail, servers, &renewal);
    g_autofree char *unrenewed = renewal_end(&renewal);
    g_autoptr(GError) unsaved = NULL;
    json_auto_t *owners = json_incref(session->owners);
    if (!launch->is_trial)
        live_login_release(request, session, &unsaved);
    progress_start("checking what the command has left");
    g_autoptr(Outcome) outcome = jail_finish(jail);
    progress_end();

    report_outcome(request, session, policy, outcome);
    if (!launch->is_trial) {
        report_strays(request, session);
        recall_servers(launch, servers);
        packages_report(policy, request, session->state, launch->inputs.mirrors);
        if (session->endpoints != NULL)
            endpoints_warn_afterwards(session->endpoints);
        owner_report(session, request, owners, outcome->status == 0,
                     unsaved == NULL ? &unsaved : NULL);
    }
    if (unrenewed != NULL)
        say("warning: the provider refused the key, and slop got no other: %s", unrenewed);
    g_autofree char *warning = unsaved != NULL ? disk_advise(unsaved->message) : NULL;
    if (warning != NULL)
        say("warning: %s", warning);

    /* A shell leaves its loop or script only if the job has died of SIGINT, and reports that as 130
     * too. A session's leader has no shell above it. */
    if (outcome->interrupted && getsid(0) != getpid())
        kill(0, SIGINT);
    bool is_called_off = launch->is_trial && outcome->status == 0 && outcome->ending != 0;
    return is_called_off ? 128 + outcome->ending : outcome->status;
}

/* @request may be NULL, with @error set. */
static Launch *
begin(Request *request, GError **error)
{
    return request != NULL
               ? launch_new(request, options_has(request->options, OPTION_DRY_RUN), error)
               : NULL;
}

/* The first start, for a conversation that is to be copied. The input is kept for the agent. */
static int
try_jail(Launch *launch, GError **error)
{
    g_autofd int input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    g_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (input < 0 || dup2(nothing, STDIN_FILENO) < 0)
        return fail_negative(error, "cannot set the input aside: %m");
    Jail *jail = launch_start(launch, announce, error);
    int status = jail != NULL ? finish_launch(launch, jail) : -1;
    dup2(input, STDIN_FILENO);
    return status;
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

    say_only_once(launch->continuation != NULL); /* which starts the Jail twice */
    int status = launch->continuation != NULL ? try_jail(launch, error) : 0;
    if (status != 0)
        return status;
    Jail *jail =
        (launch->continuation != NULL ? launch_continue : launch_start)(launch, announce, error);
    say_only_once(false);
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
    g_autoptr(Launch) launch = begin(request, error);
    const char *shell = launch != NULL && is_shell ? environment_shell(request->settings) : NULL;
    return launch != NULL ? run_jailed(launch, shell, call->words, false, error) : -1;
}

/* slop gives the agent its provider, so one that the user names among @words is taken out. */
static bool
take_provider(Request *request, char **words, GError **error)
{
    char **at = words;
    while (*at != NULL && !is_among(*at, "-p -p=* --provider --provider=*"))
        at++;
    if (*at == NULL || request->agent->is_defined)
        return true;

    bool is_joined = strchr(*at, '=') != NULL;
    const char *name = is_joined ? strchr(*at, '=') + 1 : at[1];
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Support *each = request->agent->providers; each->provider != NULL; each++) {
        if (each->login != NULL && g_strcmp0(each->provider, name) == 0)
            request->login_provider = each->provider;
        if (each->login != NULL)
            g_string_append_printf(known, "%s%s", known->len > 0 ? ", " : "", each->provider);
    }
    if (request->login_provider == NULL)
        return fail_as(ERROR_MISUSE, error,
                       "under slop, the providers at which %s can log in are: %s.",
                       request->agent->name, known->str);
    char **rest = at + (is_joined ? 1 : 2);
    memmove(at, rest, (g_strv_length(rest) + 1) * sizeof *at);
    return true;
}

/* The agent's arguments. */
static GStrv
list_login_words(const Session *session, char **more, GError **error)
{
    const Support *login = session->identity->login;
    if (!account_check_logins(session->account, error))
        return NULL;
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

    g_autoptr(Launch) launch =
        request->agent != NULL && take_provider(request, call->words + 1, error)
            ? begin(request, error)
            : NULL;
    g_auto(GStrv) words =
        launch != NULL ? list_login_words(launch->session, call->words + 1, error) : NULL;
    int status = words != NULL ? run_jailed(launch, request->agent->name, words, true, error) : -1;
    return MIN(status, 1);
}

const Verb launch_verbs[] = {
    {"AGENT", NULL, verb_agent, OPERANDS_AGENT,
     TAKES_POLICY | TAKES(DRY_RUN) | TAKES(CONTINUE_FROM), "[ARGUMENTS...]",
     "Runs " AGENT_NAMES "or an agent that the configuration defines. Options "
     "come before its name, and everything after it is the agent's. A bare `slop` runs the "
     "configured agent. Called through a link that is named after an agent, slop launches that "
     "agent. `claude-local`, `codex-local`, `opencode-local` and `pi-local` run with no Account and "
     "no host, against Endpoints on your loopback.",
     "  slop [OPTIONS] AGENT [ARGS...]      Run " AGENT_NAMES "or your own in a Jail\n"
     "  slop [OPTIONS] AGENT-local          The same, offline, on local models; not for gemini\n"},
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
