/* uv's release age; see uv-age.h. Only uv writes in the project, and never the age. */
#include <string.h>
#include <sys/stat.h>

#include "launcher/packages/inside/uv-settings.h"

#define LOCKING "add remove lock sync export tree version"
#define VERBS LOCKING " run build venv check audit pip tool"
#define OTHER_VERBS "auth cache format help init publish python self workspace"
#define UPGRADING "-U -qU -P --upgrade*"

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
    return has_locked ? g_regex_match_simple("^Resolved \\d+ packages(?s).*^(Add|Update) ", answer,
                                             G_REGEX_MULTILINE | G_REGEX_RAW, 0)
                      : strstr(answer, "No solution") != NULL || strstr(answer, "Network") != NULL;
}

/* This spares most `uv run` that question. */
static bool
is_newer_than_lock(const Command *command)
{
    struct stat of_manifest, of_lock;
    g_autofree char *manifest = inside_find_from(command->folder, "pyproject.toml");
    g_autofree char *lock = inside_find_from(command->folder, "uv.lock");
    return manifest != NULL && stat(manifest, &of_manifest) == 0 &&
           (lock == NULL || stat(lock, &of_lock) < 0 || of_manifest.st_mtime >= of_lock.st_mtime);
}

/* Whether `uv run` chooses releases: for the command, a script or the project. */
static bool
run_chooses(const Command *command)
{
    const char *script = word_at(command, find_word(command, 1, "*.py"));
    g_autofree char *text = inside_read(g_str_has_suffix(script, ".py") ? script : NULL);
    return find_word(command, 1, "--with* -w --script " UPGRADING) > 0 ||
           g_regex_match_simple("^# /// script\\r?$", text, G_REGEX_MULTILINE | G_REGEX_RAW, 0) ||
           (find_word(command, 1, "--frozen --no-sync --no-project") == 0 &&
            is_newer_than_lock(command) && is_stale(command, ""));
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

    if (command->topic == NULL) {
        uv_set_age(command, 0, &shown, AGE_NONE);
    } else if (shown.has_other && find_word(command, 1, ASKS_NO_INDEX) == 0 &&
               is_undated(&aged, &shown, options != NULL ? options : "", verb)) {
        command->topic = TOPIC_UNDATED;
        uv_set_age(command, 0, &shown, AGE_PYPI);
        if (!has_lock)
            g_setenv("UV_EXCLUDE_NEWER", "false", TRUE);
    } else {
        if (is_among(verb, "add"))
            plan_sequel(command, &aged, at);
        command->words = aged.words;
    }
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
    bool is_uvx = g_str_equal(command->program->name, "uvx");
    unsigned at = is_uvx ? 0 : find_verb(command);
    const char *verb = is_uvx ? "tool" : word_at(command, at);
    bool has_lock = !is_among(verb, "pip tool");
    const char *next = has_lock || is_uvx ? "run" : word_at(command, ++at);
    if (!is_among(verb, VERBS) || !is_among(next, "compile install run sync upgrade"))
        return;

    g_autofree char *moved =
        g_canonicalize_filename(find_value(command, "--directory", "UV_WORKING_DIR"), NULL);
    command->folder =
        g_canonicalize_filename(find_value(command, "--project", "UV_PROJECT"), moved);
    command->installs = is_among(verb, LOCKING " pip");
    command->chooses =
        is_among(verb, "add pip") || find_word(command, 1, "--dry-run --script*") > 0;
    command->fetches = is_among(verb, "tool") ? find_operand(command, at + 1) != NULL
                                              : is_among(verb, "run") && run_chooses(command);
    set_age(command, at + 1, is_among(verb, "pip") ? next : verb, has_lock);

    if (is_among(verb, "export pip"))
        move_to_variables(command);
    if (is_among(verb, "tool") && g_strcmp0(command->topic, TOPIC_AGE) == 0)
        g_ptr_array_insert(command->words, is_uvx ? 1 : (int)find_word(command, 1, next) + 1,
                           make_cutoff("--exclude-newer="));
}
