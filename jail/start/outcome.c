#include "jail/start/outcome.h"

#include "jail/guard/journal.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"

#define ALL_DENIALS_MAX (2 * DENIALS_MAX) /* the Gate's and the Podman filter's */

static Survey *
survey_new(void)
{
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){link_list_new(), link_list_new(), g_ptr_array_new_with_free_func(g_free)};
    return survey;
}

void
survey_free(Survey *survey)
{
    g_ptr_array_unref(survey->masked);
    g_ptr_array_unref(survey->tracked);
    g_ptr_array_unref(survey->warnings);
    g_free(survey);
}

static void
read_files(const GString *report, const char *key, GPtrArray *files)
{
    for (const char *value = NULL; (value = conf_next(report, key, value)) != NULL;) {
        g_auto(GStrv) parts = g_strsplit(value, "\t", 2);
        if (g_strv_length(parts) == 2)
            link_list_add(files, parts[1], parts[0]);
    }
}

void
survey_read(Survey *survey, int fd)
{
    g_autoptr(GString) report = conf_read(fd);
    if (report == NULL)
        return;
    read_files(report, REPORT_MASKED, survey->masked);
    read_files(report, REPORT_TRACKED, survey->tracked);
    for (const char *text = NULL; (text = conf_next(report, REPORT_WARNING, text)) != NULL;)
        g_ptr_array_add(survey->warnings, g_strdup(text));
}

static void
denial_clear(void *denial)
{
    g_free(((Denial *)denial)->host);
    g_free(((Denial *)denial)->reason);
}

Outcome *
outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->status = outcome->journal = -1;
    outcome->survey = survey_new();
    outcome->denials = g_array_new(FALSE, FALSE, sizeof(Denial));
    g_array_set_clear_func(outcome->denials, denial_clear);
    return outcome;
}

void
outcome_add_denial(Outcome *outcome, const char *host, uint16_t port, const char *reason)
{
    if (outcome->denials->len < ALL_DENIALS_MAX)
        g_array_append_vals(
            outcome->denials,
            &(Denial){g_strdup(host), port, *reason != '\0' ? g_strdup(reason) : NULL}, 1);
}

Survey *
outcome_take_survey(Outcome *outcome)
{
    Survey *survey = outcome->survey;
    outcome->survey = survey_new();
    return survey;
}

void
outcome_mark_shown(const Outcome *outcome)
{
    journal_mark_shown(outcome->journal);
}

void
outcome_free(Outcome *outcome)
{
    g_clear_fd(&outcome->journal, NULL);
    g_array_unref(outcome->denials);
    survey_free(outcome->survey);
    g_free(outcome->leftover);
    g_free(outcome->diagnostics);
    g_free(outcome);
}
