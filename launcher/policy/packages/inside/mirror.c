/* pip and pnpm 10 refuse an index that gives no upload times, as many mirrors do. So a user's
 * mirror is tried first. Only the manager's own words for that take the age away; no other failure
 * does. */
#include "launcher/policy/packages/inside/command.h"

#include <string.h>

/* No release is that old, so this asks the indexes for one package and fetches none. */
static void
study_pip(Command *command)
{
    Command trial = make_command(command, "", 1);
    int after = (int)find_word(command, 1, command->program->installs) + 1;
    g_ptr_array_insert(trial.words, after, "--uploaded-prior-to=2000-01-01");
    if (is_among(word_at(command, (unsigned)after - 1), "install"))
        g_ptr_array_insert(trial.words, after, "--dry-run");

    g_autofree char *answer = inside_has_noted(TOPIC_UNDATED, "pip") ? NULL : ask(trial, "", NULL);
    if (answer == NULL || strstr(answer, "does not provide upload-time") != NULL)
        command->topic = TOPIC_UNDATED;
    else if (strstr(answer, "no such option") != NULL)
        command->topic = NULL; /* pip 25 and earlier */
    else
        command->noted_as = "mirrored-pip";
    g_autofree char *cutoff = make_cutoff("");
    g_setenv("PIP_UPLOADED_PRIOR_TO", command->noted_as != NULL ? cutoff : "", TRUE);
}

/* With a package that every mirror of npm's registry has. */
static void
study_pnpm(Command *command)
{
    if (!inside_has_noted(TOPIC_UNDATED, "pnpm") && !inside_has_noted(TOPIC_DATED, "pnpm")) {
        g_autofree char *folder = inside_make_config("package.json", "{}");
        g_autofree char *words =
            g_strdup_printf("add ms --lockfile-only --fetch-retries=0 --dir=%s", folder);
        g_autofree char *answer = ask(make_command(command, words, G_MAXUINT), "", NULL);
        if (strstr(answer, "ERR_PNPM_MISSING_TIME") != NULL)
            command->topic = TOPIC_UNDATED;
        else
            inside_note_once(TOPIC_DATED, "pnpm");
    }
    if (inside_has_noted(TOPIC_UNDATED, "pnpm") || g_str_equal(command->topic, TOPIC_UNDATED)) {
        command->topic = TOPIC_UNDATED;
        g_ptr_array_insert(command->words, 1, "--config.minimum-release-age="); /* "0" is true */
    }
}

void
mirror_study(Command *command)
{
    const char *manager = command->program->manager;
    if (command->topic == NULL || !is_among(manager, g_getenv(MIRRORED_VARIABLE)) ||
        !(command->installs || command->fetches) || find_word(command, 1, ASKS_NO_INDEX) > 0)
        return;
    if (g_str_equal(manager, "pip"))
        study_pip(command);
    else
        study_pnpm(command);
}
