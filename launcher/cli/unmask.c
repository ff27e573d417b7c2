/* slop unmask. */
#include "launcher/cli/verbs.h"

#include "jail/control.h"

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
    const Record *lift = records_find_lift(records, path);
    if (revokes ? lift == NULL : !host_stat(path, &status) || !S_ISREG(status.stx_mode))
        return fail_with(error, "%s is %s. Nothing was changed.", path,
                         revokes ? "not unmasked"
                                 : "no plain file; for a link, name what it leads to");

    Record record = revokes ? *lift : record_make(MASK_STATE_LIFTED, path, &status, "lifted");
    (revokes ? records_drop : records_put)(records, &record);
    say("%s %s, from the next launch on.", revokes ? "The rules apply again to" : "Agents can read",
        path);
    return true;
}

static int
verb_unmask(const Call *call, GError **error)
{
    g_autoptr(Records) records = records_load(call->places->masks, error);
    if (records == NULL)
        return -1;
    for (char **word = call->words; *word != NULL; word++)
        if (!change(records, *word, options_has(call->options, OPTION_REVOKE), error))
            return -1;
    return records_save(records, error) ? 0 : -1;
}

const Verb unmask_verbs[] = {
    {"unmask", NULL, verb_unmask, OPERANDS_FILES, TAKES(REVOKE), "[--revoke] FILE...",
     "Lets agents read a file that looks like a secret.",
     "  slop unmask [--revoke] FILE...      Let agents read a file that looks like a secret\n"},
    {0},
};
