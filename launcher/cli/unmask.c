/* slop unmask. */
#include "launcher/cli/verbs.h"

#include "jail/control.h"
#include "launcher/cli/running.h"
#include "launcher/host/progress.h"
#include "launcher/run/grants.h"
#include "launcher/run/personal.h"

static bool
change(Records *records, const char *typed, bool revokes, GString *paths, GError **error)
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
    conf_add(paths, ASK_FILE, path);
    return true;
}

/* Of every project, since any may have the file in a mount. */
static bool
tell_launches(const Call *call, const GString *paths, GError **error)
{
    g_auto(GStrv) launches = running_list(call, error);
    bool all = launches != NULL;
    for (char **launch_dir = launches; launches != NULL && *launch_dir != NULL; launch_dir++) {
        g_autoptr(GError) cause = NULL;
        progress_start("waiting for a running launch");
        g_autoptr(GString) reply = running_ask(*launch_dir, ASK_MASKS, paths, &cause);
        progress_end();
        if (all && reply == NULL && cause->code != ERROR_STALE)
            all = fail_with(error, "the change is stored, but a running launch did not take it: %s",
                            cause->message);
    }
    return all;
}

static int
verb_unmask(const Call *call, GError **error)
{
    bool revokes = options_has(call->options, OPTION_REVOKE);
    g_autoptr(GString) paths = g_string_new(NULL);
    g_autoptr(Records) records = records_load(call->places->masks, error);
    if (records == NULL)
        return -1;
    for (char **word = call->words; *word != NULL; word++)
        if (!change(records, *word, revokes, paths, error))
            return -1;
    if (!records_save(records, error) || !tell_launches(call, paths, error))
        return -1;

    for (const char *path = NULL; (path = conf_next(paths, ASK_FILE, path)) != NULL;) {
        if (!personal_update(call->places, call->options, call->trust, path, error)) {
            g_prefix_error(error, "the change is stored, but running launches do not have it: ");
            return -1;
        }
        say("%s %s, in running launches too.",
            revokes ? "The rules apply again to" : "Agents can read", path);
    }
    return 0;
}

const Verb unmask_verbs[] = {
    {"unmask", NULL, verb_unmask, OPERANDS_FILES, TAKES(REVOKE), "[--revoke] FILE...",
     "Lets agents read a file that looks like a secret, in running launches too.",
     "  slop unmask [--revoke] FILE...      Let agents read a file that looks like a secret\n"},
    {0},
};
