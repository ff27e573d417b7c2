#include "jail/guard/hints.h"

#include "jail/guard/conf.h"
#include "jail/guard/report.h"
#include "jail/sys/conf.h"

#define CALLERS_KEPT 256
#define COMMAND_SIZE_MAX 4096 /* that is looked at */

typedef struct {
    GRegex *command, *unless, *file;
    const char *text;
    bool is_told;
} Hint;

static GArray *
read_hints(void)
{
    GArray *hints = g_array_new(TRUE, TRUE, sizeof(Hint));
    for (const char *value = NULL;
         (value = conf_next(guard_conf.text, GUARD_CONF_HINT, value)) != NULL;) {
        g_autofree char **parts = g_strsplit(value, "\t", 4); /* its strings last */
        Hint hint = {g_regex_new(parts[0], G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL),
                     g_regex_new(parts[1], G_REGEX_RAW, 0, NULL),
                     g_regex_new(parts[2], G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL), parts[3]};
        g_array_append_val(hints, hint);
    }
    return hints;
}

void
hints_report_start(void)
{
    if (conf_get(guard_conf.text, GUARD_CONF_HINT) != NULL && !calls_can_be_served())
        report_warning(
            "package managers pass over new releases, and here one that is started by its path cannot be told so. To allow them: supplyChain: false");
}

static bool
is_exempt(const JailCall *call, const GString *words, const Hint *hint)
{
    g_autoptr(GString) all = calls_read_proc(call, "comm", NULL);
    calls_read_proc(call, "environ", g_string_append_len(all, words->str, (gssize)words->len));
    return g_regex_match_full(hint->unless, all->str, (gssize)all->len, 0, 0, NULL, NULL);
}

/* The one for this caller, or NULL. @is_due is set if it need not wait for its file. */
static Hint *
find_hint(const JailCall *call, GArray *hints, bool *is_due)
{
    g_autoptr(GString) words = calls_read_proc(call, "cmdline", NULL);
    for (Hint *hint = (Hint *)hints->data; hint->text != NULL; hint++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (g_regex_match_full(hint->command, words->str, MIN(words->len, COMMAND_SIZE_MAX), 0, 0,
                               &match, NULL)) {
            *is_due = g_match_info_get_match_count(match) > 1;
            return is_exempt(call, words, hint) ? NULL : hint;
        }
    }
    return NULL;
}

CallResult
hints_judge(const JailCall *call, guint64 address)
{
    static GArray *hints;
    static struct {
        guint64 key;
        Hint *hint;
    } callers[CALLERS_KEPT];
    if (call->kind == CALL_ACCESS || call->kind == CALL_TOUCH || call->kind == CALL_UNLINK)
        return CALL_GOES_ON;

    /* A thread keeps its number when it runs another program, but its code moves. */
    guint64 key = (address & ~(guint64)0xffffff) | (guint64)call->thread;
    size_t slot = key % CALLERS_KEPT;
    bool is_due = false;
    hints = hints != NULL ? hints : read_hints();
    if (hints->len > 0 && callers[slot].key != key)
        callers[slot].hint = find_hint(call, hints, &is_due);
    callers[slot].key = key;

    Hint *hint = callers[slot].hint;
    if (hint == NULL || hint->is_told ||
        !(is_due || g_regex_match(hint->file, call->target.name, 0, NULL)))
        return CALL_GOES_ON;
    hint->is_told = true;
    report_warning("in this Jail, %s", hint->text);
    return call_with_message(CALL_GOES_ON, "%s", hint->text);
}
