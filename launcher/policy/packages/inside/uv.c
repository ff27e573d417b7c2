/* uv's release age; see uv-age.h. */
#include <string.h>

#include "launcher/policy/packages/inside/uv-lock.h"
#include "launcher/policy/packages/inside/uv-settings.h"
#include "launcher/policy/packages/uv-age.h"

#define LOCKING "add remove lock sync export tree version"
#define VERBS LOCKING " run build venv check audit pip tool"
#define OTHER_VERBS "auth cache format help init publish python self workspace"
#define UPGRADING "-U -qU -P --upgrade*"
/* Options of `uv run` that `uv sync` has too, the second with a value. */
#define SELECTING "-q --quiet --all-extras --all-groups --all-packages --dev --no-dev"
#define SELECTING_ONE "--extra --group --package"

static const char *
find_value(const Command *command, const char *option, const char *variable)
{
    g_autofree char *patterns = g_strdup_printf("%s %s=*", option, option);
    unsigned at = find_word(command, 1, patterns);
    const char *sign = strchr(word_at(command, at), '=');
    const char *value = at == 0        ? g_getenv(variable)
                        : sign != NULL ? sign + 1
                                       : word_at(command, at + 1);
    return value != NULL ? value : ".";
}

/* Another command, in the project and with the settings that the @options give. */
static Command
make_other(const Command *command, const char *options, const char *list)
{
    g_autofree char *all = g_strconcat(options, " ", list, " --project", NULL);
    Command other = make_command(command, all, G_MAXUINT);
    other.words->pdata[0] = "uv";
    g_ptr_array_add(other.words, (char *)command->folder);
    return other;
}

/* Whether locking would choose releases. */
static bool
is_stale(const Command *command, const char *options)
{
    bool has_locked = false;
    g_autofree char *answer =
        ask(make_other(command, options, "lock --dry-run --offline"), "", &has_locked);
    if (strstr(answer, "removal of exclude newer") != NULL)
        return true; /* an exemption that was left behind */
    return has_locked ? g_regex_match_simple("^Resolved \\d+ packages(?s).*^(Add|Update) ", answer,
                                             G_REGEX_MULTILINE | G_REGEX_RAW, 0)
                      : strstr(answer, "No solution") != NULL || strstr(answer, "Network") != NULL;
}

static bool
is_script(const char *path)
{
    g_autofree char *text = inside_read(g_str_has_suffix(path, ".py") ? path : NULL);
    return strstr(path, "://") != NULL ||
           g_regex_match_simple("^# /// script\\r?$", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

/* Whether it is a `uv run` that only runs a program in the project. Adds the options that select
 * packages to @check. */
static bool
is_plain_run(const Command *command, Command *check)
{
    unsigned at = 2;
    for (const char *word; (word = word_at(command, at)) != NULL && *word == '-'; at++) {
        if (is_among(word, "-- -m --frozen --locked --no-sync"))
            continue;
        if (!is_among(word, SELECTING " " SELECTING_ONE))
            return false;
        g_ptr_array_add(check->words, (char *)word);
        if (is_among(word, SELECTING_ONE))
            g_ptr_array_add(check->words, (char *)word_at(command, ++at));
    }
    return is_among(word_at(command, 1), "run") && word_at(command, at) != NULL &&
           !is_script(word_at(command, at));
}

/* Whether a `uv run` that is not plain chooses releases for its command or its script. */
static bool
run_chooses(const Command *command)
{
    return find_word(command, 1, "--with* -w --script " UPGRADING) > 0 ||
           is_script(word_at(command, find_word(command, 1, "*.py")));
}

/* Whether the command may write the project's lockfile. */
static bool
may_lock(const Command *command, const char *verb)
{
    return is_among(verb, "add remove version") ||
           (is_among(verb, LOCKING " run") &&
            find_word(command, 1, "--frozen --no-sync --no-project") == 0 &&
            !is_script(word_at(command, find_word(command, 1, "*.py"))));
}

/* What follows an operand may be the options of a program that uv runs. */
static bool
is_locked(const Command *command, unsigned at, const char *verb)
{
    const char *end = is_among(verb, "run") ? find_operand(command, at) : NULL;
    for (; word_at(command, at) != end; at++)
        if (is_among(word_at(command, at), "--locked --check"))
            return true;
    return is_among(g_getenv("UV_LOCKED"), "1 true");
}

static bool
misses_dates(Command trial, const char *input)
{
    g_autofree char *answer = uv_ask(trial, input, NULL);
    return strstr(answer, "is missing an upload date") != NULL;
}

/* Another command must ask no index that this one would not. */
static bool
other_misses_dates(Command other, const Shown *shown, const char *input)
{
    return json_equal(uv_show(&other).indexes, shown->indexes) && misses_dates(other, input);
}

/* uv finds no release on an index that gives no upload times. A mirror is asked once for a package
 * that builds need; and what the command would choose is tried without installing it. */
static bool
is_undated(const Command *aged, const Shown *shown, const char *options, const char *verb)
{
    if (inside_has_noted(TOPIC_UNDATED, "uv"))
        return true;
    if (shown->has_mirror && !inside_has_noted(TOPIC_DATED, "uv")) {
        Command other = make_other(aged, options, "pip compile --no-deps --no-build -");
        if (other_misses_dates(other, shown, "setuptools"))
            return true;
        inside_note_once(TOPIC_DATED, "uv");
    }
    if (find_word(aged, 1, "--frozen") > 0 || is_among(verb, "compile tool") ||
        !(aged->installs || aged->fetches))
        return false;
    if (!is_among(verb, "add lock sync install"))
        return other_misses_dates(make_other(aged, options, "lock --dry-run"), shown, "");

    Command trial = make_command(aged, "", 1);
    const char *option = is_among(verb, "add") ? "--no-sync" : "--dry-run";
    if (find_word(aged, 1, option) == 0)
        g_ptr_array_insert(trial.words, (int)find_word(aged, 1, verb) + 1, (char *)option);
    return misses_dates(trial, "");
}

/* `uv add` also records an index that an option or a variable names. */
static void
plan_sequel(Command *command, const Command *aged, unsigned at)
{
    if (find_word(aged, 1, "--index=") == 0)
        return;
    command->sequel = command->words;
    if (find_word(command, 1, UPGRADING) > 0)
        g_ptr_array_insert(command->sequel, (int)at, "--frozen");
}

/* Nothing can clean up after `uv run`, and `uv export` prints its options, so those lock first. */
static void
keep_locked(Command *command, const Command *aged, const Shown *shown, const char *options,
            const char *verb)
{
    char *exempt = uv_lock_exempt(command, shown->text);
    if (*exempt == '\0' || !may_lock(command, verb) || find_word(command, 1, "--script*") > 0 ||
        !(is_among(verb, "add remove version") ||
          find_word(command, 1, "--refresh* " UPGRADING) > 0 || is_stale(aged, options)))
        return;
    command->exempt = exempt;
    uv_lock_divert(command);
    if (is_among(verb, "run export")) {
        bool is_named = find_word(aged, 1, "--index=") > 0;
        g_autofree char *list =
            g_strconcat("lock -q", exempt, is_named ? " --index= --default-index=" : "", NULL);
        g_free(ask(make_other(aged, options, list), "", NULL));
        uv_lock_clean(command);
        command->exempt = NULL;
    }
}

static void
add_exemptions(Command *command, const char *exempt, const char *verb)
{
    Command added = make_command(command, exempt != NULL ? exempt : "", G_MAXUINT);
    for (unsigned i = 1; word_at(&added, i) != NULL; i++)
        g_ptr_array_insert(command->words, (int)find_word(command, 1, verb) + 1,
                           added.words->pdata[i]);
}

/* uv would hold to it what the user has lifted the age for. */
static void
drop_cutoff(void)
{
    g_unsetenv(UV_CUTOFF_VARIABLE);
    g_unsetenv(UV_OLD_CUTOFF_VARIABLE);
}

/* @at is the place behind the @verb. What has no lockfile has the age for all indexes at once. */
static void
set_age(Command *command, unsigned at, const char *verb, bool has_lock)
{
    Shown shown = uv_show(command);
    if (shown.text == NULL || strstr(shown.text, "index_locations") == NULL)
        return;
    if (has_lock && shown.has_age)
        command->topic = NULL;
    Command aged = *command;
    const char *options =
        command->topic != NULL ? uv_set_age(&aged, has_lock ? at : 0, &shown, AGE_ALL) : NULL;
    if (command->topic != NULL && options == NULL && has_lock)
        command->topic = TOPIC_UNAGED;

    /* A lockfile with a young release passes, unless uv has to choose again. */
    if (options != NULL && has_lock && is_locked(command, at, verb) &&
        (find_word(command, 1, "--refresh*") > 0 || is_stale(&aged, options)))
        command->topic = NULL;
    else if (options != NULL && has_lock && !is_locked(command, at, verb))
        keep_locked(command, &aged, &shown, options, verb);
    add_exemptions(&aged, command->exempt, verb);

    if (command->topic == NULL) {
        uv_set_age(command, 0, &shown, AGE_NONE);
    } else if (shown.has_other && find_word(command, 1, ASKS_NO_INDEX) == 0 &&
               is_undated(&aged, &shown, options != NULL ? options : "", verb)) {
        command->topic = TOPIC_UNDATED;
        add_exemptions(command, command->exempt, verb);
        uv_set_age(command, 0, &shown, AGE_PYPI);
        if (!has_lock)
            g_setenv("UV_EXCLUDE_NEWER", "false", TRUE);
    } else {
        if (is_among(verb, "add"))
            plan_sequel(command, &aged, at);
        command->words = aged.words;
    }

    if (command->topic == NULL && may_lock(command, verb) && !is_locked(command, at, verb))
        inside_note_once(TOPIC_ADMITTED, "uv");
    if (g_strcmp0(command->topic, TOPIC_AGE) != 0 || shown.has_exemption)
        drop_cutoff();
}

/* For a command that writes its own words into its output. */
static void
move_to_variables(Command *command)
{
    static const char *const moved[][2] = {
        {"--config-file=/dev/shm/*", "UV_CONFIG_FILE"},
        {UV_FEATURE, "UV_PREVIEW_FEATURES"},
        {"--index=", "UV_INDEX"},
        {"--default-index=", "UV_DEFAULT_INDEX"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++) {
        unsigned at = find_word(command, 1, moved[i][0]);
        if (at > 0)
            g_setenv(moved[i][1], strchr(g_ptr_array_steal_index(command->words, at), '=') + 1,
                     TRUE);
    }
}

static unsigned
find_verb(const Command *command)
{
    unsigned at = find_word(command, 1, VERBS " " OTHER_VERBS);
    while (at > 0 && is_among(word_at(command, at - 1), "--directory --project"))
        at = find_word(command, at + 1, VERBS " " OTHER_VERBS);
    return at;
}

void
uv_study(Command *command)
{
    if (command->topic == NULL)
        drop_cutoff();
    bool is_uvx = g_str_equal(command->program->name, "uvx");
    unsigned at = is_uvx ? 0 : find_verb(command);
    const char *verb = is_uvx ? "tool" : word_at(command, at);
    bool has_lock = !is_among(verb, "pip tool");
    const char *next = has_lock || is_uvx ? "run" : word_at(command, ++at);
    if (!is_among(verb, VERBS) || !is_among(next, "compile install run sync upgrade"))
        return;

    Command check = make_command(command, "sync --check --locked --inexact --offline", G_MAXUINT);
    bool is_plain = !is_uvx && is_plain_run(command, &check);
    if (is_plain && g_getenv("UV_PROJECT") == NULL && g_getenv("UV_WORKING_DIR") == NULL &&
        uv_lock_is_synced(check))
        return;

    g_autofree char *moved =
        g_canonicalize_filename(find_value(command, "--directory", "UV_WORKING_DIR"), NULL);
    command->folder =
        g_canonicalize_filename(find_value(command, "--project", "UV_PROJECT"), moved);
    command->installs = is_among(verb, LOCKING " pip");
    command->chooses =
        is_among(verb, "add pip") || find_word(command, 1, "--dry-run --script*") > 0;
    if (is_among(verb, "run"))
        command->fetches = (!is_plain && run_chooses(command)) ||
                           (may_lock(command, verb) && is_stale(command, ""));
    else
        command->fetches = is_among(verb, "tool") && find_operand(command, at + 1) != NULL;
    set_age(command, at + 1, is_among(verb, "pip") ? next : verb, has_lock);

    if (is_among(verb, "export pip"))
        move_to_variables(command);
    if (!is_among(verb, "tool") || command->topic == NULL)
        return;
    char *option = make_cutoff("--exclude-newer=");
    if (g_str_equal(command->topic, TOPIC_AGE))
        g_ptr_array_insert(command->words, is_uvx ? 1 : (int)find_word(command, 1, next) + 1,
                           option);
    if (!is_among(next, "run")) {
        command->installs = command->chooses = true;
        command->cutoff = strchr(option, '=') + 1;
    }
}
