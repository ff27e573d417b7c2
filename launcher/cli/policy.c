/* slop validate, slop check. */
#include "launcher/cli/verbs.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "launcher/cli/check/probes.h"
#include "launcher/cli/origins.h"
#include "launcher/cli/report.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/host/toolchain.h"
#include "launcher/policy/environment.h"
#include "launcher/policy/files/files.h"
#include "launcher/run/live-login.h"

#define CHECK_PATH POLICY_LIBEXEC_PATH "/slop-check"

/* The launch that these options would make, for the agent that --as names. */
static Launch *
begin(const Call *call, bool dry, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    g_autoptr(Launch) launch = launch_new(call->places, call->options, false, error);
    const Agent *agent =
        launch != NULL && as != NULL ? settings_find_agent(launch->settings, as, error) : NULL;
    if (launch == NULL || (as != NULL && agent == NULL))
        return NULL;
    if (SETTING(launch->settings, filesystem.scanner) != NULL)
        broker_set_dry(false); /* its Jail needs the runtime directory */
    return launch_select(launch, agent, dry, error) ? g_steal_pointer(&launch) : NULL;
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
warn_of_missing_tools(const Launch *launch)
{
    const Settings *settings = launch->settings;
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        const GPtrArray *only = *layer != settings->built_in ? (*layer)->tools.only : NULL;
        for (unsigned i = 0; only != NULL && i < only->len; i++) {
            g_autofree char *found = toolchain_find_named(launch->exposure, only->pdata[i]);
            if (found == NULL && !g_file_test(only->pdata[i], G_FILE_TEST_IS_DIR))
                say("warning: tools.only (%s) has %s, which is not installed outside the projects.",
                    (*layer)->origin, (const char *)only->pdata[i]);
        }
    }
}

int
verb_validate(const Call *call, GError **error)
{
    g_autoptr(Launch) launch = begin(call, true, error);
    g_autoptr(Prepared) prepared =
        launch != NULL ? prepared_new(launch, (char *[]){"sh", NULL}, false, true, error) : NULL;
    json_auto_t *rows = prepared != NULL ? origins_list(launch, prepared->policy, error) : NULL;
    if (rows == NULL || !secrets_run_scanner(prepared->policy, launch, &prepared->programs, error))
        return -1;
    progress_start("looking for secrets");
    g_autoptr(Survey) survey = jail_survey(prepared->policy, &prepared->programs, error);
    progress_end();
    if (survey == NULL)
        return -1;

    report_warnings(survey);
    report_variables(launch, prepared->plan);
    warn_of_missing_tools(launch);
    g_autoptr(GPtrArray) left_out = environment_list_left_out(prepared->policy);
    if (options_has(call->options, OPTION_JSON)) {
        add_left_out(rows, left_out);
        add_secrets(rows, survey->masked, "masked");
        add_secrets(rows, survey->tracked, "tracked");
        say_json(rows);
    } else {
        report_plan(launch, prepared->policy, prepared->hosts, prepared->plan, say_result);
        print_left_out(left_out);
        print_origins(rows);
        print_secrets(survey);
    }
    return 0;
}

static GStrv
list_arguments(const Probes *probes)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, CHECK_PATH);
    for (unsigned i = 0; i < probes->list->len; i++) {
        const Probe *probe = &g_array_index(probes->list, Probe, i);
        if (probe->action != NULL)
            g_strv_builder_add_many(words, probe->action, probe->target, NULL);
    }
    return g_strv_builder_end(words);
}

/* Runs the Jail with @answers for its output, and with no input. */
static bool
run_probes(Prepared *prepared, Launch *launch, int answers, GError **error)
{
    g_autofd int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    g_autofd int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (output < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(answers, STDOUT_FILENO) < 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "cannot take the probes' answers: %m");
        return false;
    }

    g_clear_pointer(&prepared->policy->notices.bus, g_free);
    Jail *jail = prepared_start(prepared, launch, &(JailStart){launch->lease_fd}, error);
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
judge(const Probe *probe, char answer)
{
    if (probe->listener >= 0 && answer != '\0')
        answer =
            poll(&(struct pollfd){.fd = probe->listener, .events = POLLIN}, 1, 0) > 0 ? 'y' : 'n';
    return answer == (probe->is_expected ? 'y' : 'n') ? "pass" : "FAIL";
}

static int
report_check(const Call *call, const Probes *probes, int answers)
{
    static const Column columns[] = {{"RESULT", "result"}, {"PROMISE", "promise"}, {0}};
    json_auto_t *rows = json_array();
    unsigned failures = 0;
    off_t asked = 0;
    for (unsigned i = 0; i < probes->list->len; i++) {
        const Probe *probe = &g_array_index(probes->list, Probe, i);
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
check(const Call *call, Launch *launch, GError **error)
{
    g_autoptr(Prepared) prepared =
        prepared_new(launch, (char *[]){CHECK_PATH, NULL}, false, false, error);
    if (prepared == NULL)
        return -1;

    g_autoptr(Probes) probes = checks_new(launch, prepared);
    g_strfreev(prepared->policy->arguments);
    prepared->policy->arguments = list_arguments(probes);
    g_autofd int answers = memfd_create("answers", MFD_CLOEXEC);
    return run_probes(prepared, launch, answers, error) ? report_check(call, probes, answers) : -1;
}

int
verb_check(const Call *call, GError **error)
{
    probes_plant_variable();
    g_autoptr(Launch) launch = begin(call, false, error);
    if (launch == NULL)
        return -1;
    int status = check(call, launch, error);
    live_login_release(launch, NULL);
    return status;
}
