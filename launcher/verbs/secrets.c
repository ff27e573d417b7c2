/* slop validate, slop unmask. */
#include "launcher/verbs/verbs.h"

#include "jail/guard/host.h"
#include "jail/guard/records.h"
#include "launcher/compose.h"
#include "launcher/error.h"
#include "launcher/files/files.h"
#include "launcher/network/network.h"
#include "launcher/report.h"

static void
add_rows(json_t *rows, const GPtrArray *files, const char *state)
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
show(const Call *call, const Survey *survey)
{
    json_auto_t *rows = json_array();
    add_rows(rows, survey->masked, "masked");
    add_rows(rows, survey->tracked, "tracked");
    report_warnings(survey);
    if (options_has(call->options, OPTION_JSON)) {
        say_json(rows);
        return;
    }

    say_result("secrets:%s", json_array_size(rows) == 0 ? " none" : "");
    for (unsigned i = 0; i < survey->masked->len; i++)
        say_result("  masked     %s (%s)", ((const Link *)survey->masked->pdata[i])->path,
                   ((const Link *)survey->masked->pdata[i])->text);
    for (unsigned i = 0; i < survey->tracked->len; i++)
        say_result("  visible    %s (%s, but git tracks it)",
                   ((const Link *)survey->tracked->pdata[i])->path,
                   ((const Link *)survey->tracked->pdata[i])->text);
}

int
verb_validate(const Call *call, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    g_autoptr(Launch) launch = call_require_outside(call, error)
                                   ? launch_new(call->places, call->options, false, error)
                                   : NULL;
    const Agent *agent = launch == NULL ? NULL
                         : as != NULL   ? settings_find_agent(launch->settings, as, error)
                                        : NULL;
    if (launch == NULL || (as != NULL && agent == NULL) ||
        !launch_select(launch, agent, true, error) || !launch_find_endpoints(launch, error))
        return -1;

    g_autofree char *bubblewrap = compose_bubblewrap(launch, error);
    JailPrograms programs = {bubblewrap, NULL, call->places->libexec};
    g_autoptr(Policy) policy =
        bubblewrap != NULL ? compose_policy(launch, (char *[]){"sh", NULL}, false, error) : NULL;
    g_autoptr(Whitelist) hosts = policy != NULL ? network_hosts_in_force(policy, error) : NULL;
    g_autoptr(GPtrArray) plan = hosts != NULL ? jail_plan(policy, &programs, error) : NULL;
    g_autoptr(Survey) survey = plan != NULL && secrets_run_scanner(policy, launch, &programs, error)
                                   ? jail_survey(policy, &programs, error)
                                   : NULL;
    if (survey == NULL)
        return -1;

    if (!options_has(call->options, OPTION_JSON))
        report_plan(launch, policy, hosts, plan, say_result);
    show(call, survey);
    return 0;
}

static bool
change(Records *records, const char *typed, bool revokes, GError **error)
{
    g_autofree char *cwd = g_get_current_dir();
    g_autofree char *spelled = g_canonicalize_filename(typed, cwd);
    g_autofree char *folder = g_path_get_dirname(spelled);
    g_autofree char *name = g_path_get_basename(spelled);
    g_autofree char *real_folder = path_real(folder);
    g_autofree char *path = g_build_filename(real_folder, name, NULL);

    struct statx status;
    const Record *record = records_find_path(records, path);
    if (revokes ? record == NULL || record->standing != STANDING_LIFTED
                : !host_stat(path, &status) || !S_ISREG(status.stx_mode)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s is %s. Nothing was changed.", path,
                    revokes ? "not unmasked" : "no plain file; for a link, name what it leads to");
        return false;
    }

    if (revokes)
        records_drop(records, path);
    else
        records_put(records, STANDING_LIFTED, path, &status, "lifted");
    say("%s %s, from the next launch on.", revokes ? "The rules apply again to" : "Agents can read",
        path);
    return true;
}

int
verb_unmask(const Call *call, GError **error)
{
    g_autoptr(Records) records =
        call_require_outside(call, error) ? records_load(call->places->masks, error) : NULL;
    if (records == NULL)
        return -1;
    for (char **word = call->words; *word != NULL; word++)
        if (!change(records, *word, options_has(call->options, OPTION_REVOKE), error))
            return -1;
    g_mkdir_with_parents(call->places->state, 0700);
    return records_save(records, error) ? 0 : -1;
}
