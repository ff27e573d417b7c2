/* slop validate, slop check. */
#include "launcher/cli/verbs.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "broker/client.h"
#include "launcher/cli/check/probes.h"
#include "launcher/cli/origins.h"
#include "launcher/cli/report.h"
#include "launcher/cli/trust.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/files.h"
#include "launcher/run/side-jail.h"

#define CHECK_PATH POLICY_LIBEXEC_PATH "/slop-check"

/* What these options would ask for, for the agent that --as names. */
static Request *
read_request(const Call *call, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    Request *request = request_new(call->places, call->options, as, trust_prompt(false), error);
    if (request != NULL && SETTING(request->settings, filesystem.scanner) != NULL)
        broker_set_dry(false); /* its Jail needs the runtime directory */
    return request;
}

static void
add_secrets(json_t *rows, const GPtrArray *files, const char *state)
{
    for (unsigned i = 0; i < files->len; i++) {
        const Link *file = files->pdata[i];
        g_autofree char *path = g_utf8_make_valid(file->path, -1);
        g_autofree char *reason = g_utf8_make_valid(file->text, -1);
        json_array_append_new(rows, json_pack("{ss ss ss ss}", "kind", "secret", "path", path,
                                              "state", state, "reason", reason));
    }
}

static void
print_secrets(const Survey *survey)
{
    say_result("secrets:%s", survey->masked->len + survey->tracked->len == 0 ? " none" : "");
    for (unsigned i = 0; i < survey->masked->len; i++)
        say_result("  masked     %s (%s)", ((const Link *)survey->masked->pdata[i])->path,
                   ((const Link *)survey->masked->pdata[i])->text);
    for (unsigned i = 0; i < survey->tracked->len; i++)
        say_result("  visible    %s (%s, but git tracks it)",
                   ((const Link *)survey->tracked->pdata[i])->path,
                   ((const Link *)survey->tracked->pdata[i])->text);
}

static void
add_left_out(json_t *rows, const GPtrArray *names)
{
    for (unsigned i = 0; i < names->len; i++)
        json_array_append_new(rows, json_pack("{ss ss ss ss}", "kind", "variableLeftOut", "value",
                                              names->pdata[i], "source", "exported", "toPass",
                                              ENVIRONMENT_ADVICE));
}

static void
print_left_out(const GPtrArray *names)
{
    if (names->len > 0)
        say_result("variables left out (to pass one, " ENVIRONMENT_ADVICE "):");
    for (unsigned i = 0; i < names->len; i++)
        say_result("  %s", (const char *)names->pdata[i]);
}

static void
print_origins(const json_t *rows)
{
    say_result("policy:");
    size_t i;
    const json_t *row;
    json_array_foreach(rows, i, row)
        say_result("  %-20s %s (%s)", json_string_value(json_object_get(row, "kind")),
                   json_string_value(json_object_get(row, "value")),
                   json_string_value(json_object_get(row, "source")));
}

static void
warn_of_missing_tools(const Request *request)
{
    const Settings *settings = request->settings;
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        const GPtrArray *only = *layer != settings->built_in ? (*layer)->tools.only : NULL;
        for (unsigned i = 0; only != NULL && i < only->len; i++) {
            g_autofree char *found = toolchain_find_named(request->exposure, only->pdata[i]);
            if (found == NULL && !g_file_test(only->pdata[i], G_FILE_TEST_IS_DIR))
                say("warning: tools.only (%s) has %s, which is not installed outside the projects.",
                    (*layer)->origin, (const char *)only->pdata[i]);
        }
    }
}

static int
verb_validate(const Call *call, GError **error)
{
    g_autoptr(Request) request = read_request(call, error);
    g_autoptr(Launch) launch = request != NULL ? launch_new(request, true, error) : NULL;
    if (launch == NULL || !launch_compose(launch, (char *[]){"sh", NULL}, false, error) ||
        !launch_plan(launch, error))
        return -1;
    json_auto_t *rows = origins_list(request, launch->session, launch->policy, error);
    if (rows == NULL ||
        !side_jail_scan(launch->policy, request, &launch->programs, &launch->findings, error))
        return -1;
    progress_start("looking for secrets");
    g_autoptr(Survey) survey =
        jail_survey(launch->policy, &launch->programs, launch->findings, error);
    progress_end();
    if (survey == NULL)
        return -1;

    report_warnings(survey);
    report_variables(request, launch->plan);
    warn_of_missing_tools(request);
    g_autoptr(GPtrArray) left_out = environment_list_left_out(launch->policy);
    if (options_has(call->options, OPTION_JSON)) {
        add_left_out(rows, left_out);
        add_secrets(rows, survey->masked, "masked");
        add_secrets(rows, survey->tracked, "tracked");
        say_json(rows);
    } else {
        report_plan(launch, say_result);
        print_left_out(left_out);
        print_origins(rows);
        print_secrets(survey);
    }
    return 0;
}

static GStrv
list_arguments(const CheckProbes *probes)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, CHECK_PATH);
    for (unsigned i = 0; i < probes->list->len; i++) {
        const CheckProbe *probe = &g_array_index(probes->list, CheckProbe, i);
        if (probe->action != NULL)
            g_strv_builder_add_many(words, probe->action, probe->target, NULL);
    }
    return g_strv_builder_end(words);
}

/* Runs the Jail with @answers for its output, and with no input. */
static bool
run_probes(Launch *launch, int answers, GError **error)
{
    g_autofd int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    g_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (output < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(answers, STDOUT_FILENO) < 0)
        return fail_with(error, "cannot take the probes' answers: %m");

    Jail *jail = launch_start(launch, NULL, error);
    progress_start("probing the Jail");
    for (int request = -1; jail != NULL && jail_wait(jail, -1, &request) != JAIL_ENDED;)
        close(request);
    if (jail != NULL)
        outcome_free(jail_finish(jail));
    progress_end();
    dup2(output, STDOUT_FILENO);
    return jail != NULL;
}

/* A probe that gave no answer has failed. */
static const char *
judge(const CheckProbe *probe, char answer)
{
    if (probe->listener >= 0 && answer != '\0')
        answer =
            poll(&(struct pollfd){.fd = probe->listener, .events = POLLIN}, 1, 0) > 0 ? 'y' : 'n';
    return answer == (probe->is_expected ? 'y' : 'n') ? "pass" : "FAIL";
}

static int
report_check(const Call *call, const CheckProbes *probes, int answers)
{
    static const Column columns[] = {{"RESULT", "result"}, {"PROMISE", "promise"}, {0}};
    json_auto_t *rows = json_array();
    unsigned failures = 0;
    off_t asked = 0;
    for (unsigned i = 0; i < probes->list->len; i++) {
        const CheckProbe *probe = &g_array_index(probes->list, CheckProbe, i);
        char answer = '\0';
        if (probe->action != NULL && pread(answers, &answer, 1, asked++) != 1)
            answer = '\0';
        const char *result = probe->action != NULL ? judge(probe, answer) : "skip";
        failures += g_str_equal(result, "FAIL");

        g_autofree char *lower = g_ascii_strdown(result, -1);
        g_autofree char *promise = g_utf8_make_valid(probe->promise, -1);
        json_array_append_new(rows,
                              json_pack("{ss ss}", "result",
                                        options_has(call->options, OPTION_JSON) ? lower : result,
                                        "promise", promise));
    }
    call_list(call, rows, columns);
    fflush(stdout);
    if (failures > 0)
        say("error: %u of %u promises are not kept. Do not rely on this Slop Env. See: slop doctor",
            failures, probes->list->len);
    return failures > 0;
}

static int
verb_check(const Call *call, GError **error)
{
    check_probes_plant_variable();
    g_autoptr(Request) request = read_request(call, error);
    g_autoptr(Launch) launch = request != NULL ? launch_new(request, false, error) : NULL;
    if (launch == NULL || !launch_compose(launch, (char *[]){CHECK_PATH, NULL}, false, error))
        return -1;

    g_autoptr(CheckProbes) probes = check_probes_new(launch);
    g_strfreev(launch->draft->arguments);
    launch->draft->arguments = list_arguments(probes);
    g_clear_pointer(&launch->draft->notices.bus, g_free);
    g_autofd int answers = memfd_create("answers", MFD_CLOEXEC);
    return launch_plan(launch, error) && run_probes(launch, answers, error)
               ? report_check(call, probes, answers)
               : -1;
}

const Verb policy_verbs[] = {
    {"validate", NULL, verb_validate, OPERANDS_NONE, TAKES_POLICY | TAKES(AS) | TAKES(JSON), "",
     "Prints what a launch would get, where each setting comes from, and what would be masked. It "
     "takes a launch's options.",
     "  slop validate [--as AGENT]          Show what a launch gets, why, and what is masked\n",
     .is_dry = true},
    {"check", NULL, verb_check, OPERANDS_NONE, TAKES_POLICY | TAKES(AS) | TAKES(JSON), "",
     "Launches, and probes each promise of the policy. It takes a launch's options.",
     "  slop check [--as AGENT]             Launch, and probe each protection\n"},
    {0},
};
