#include "launcher/cli/programs/packages/uv.h"

#include <string.h>

#include "launcher/policy/packages/uv-age.h"

#define LOCKING "add remove lock sync export tree version"
#define VERBS LOCKING " run build venv check audit pip tool"
#define OTHER_VERBS "auth cache format help init publish python self workspace"
#define UPGRADING "-U -qU -P --upgrade*"
/* Options of `uv run` that `uv sync` has too, the second with a value. */
#define SELECTING "-q --quiet --all-extras --all-groups --all-packages --dev --no-dev"
#define SELECTING_ONE "--extra --group --package"

#define INDEX "Index(\\{(?:[^{}]++|(?-1))*\\}),"
/* Warnings, blanks, and the indexes that `uv add` is to record. */
#define UNSEEN "(?m)^warning:.*|^    indexes: \\[(\\],|(?s:.*?)^    \\],)|\\s"
#define NAMING "--index --index=* --default-index --default-index=*"
#define NO_NAMING "--index= --default-index=" /* which outranks the variables */

/* uv reads these from a pyproject.toml in any case, and refuses them in another file. */
#define PROJECT_KEYS                                                                               \
    "build-backend conflicts default-groups dependency-groups dev-dependencies environments "      \
    "managed minimum-libc-version package required-environments sources workspace"

/* Or uv warns of slop's entries. One that does not know them refuses this. */
#define UV_FEATURE "--preview-features=index-exclude-newer"

typedef enum {
    AGE_NONE,
    AGE_PYPI,
    AGE_ALL,
} AgeScope;

typedef struct {
    char *text;         /* what --show-settings printed, less its blanks */
    json_t *indexes;    /* those of the network, in order, but for slop's entries */
    bool has_age;       /* for all indexes at once, which is not slop's way */
    bool has_exemption; /* `false`, for an index or a package */
    bool has_mirror;    /* an index other than PyPI that may be asked for any package */
    bool has_other;     /* that, or one for certain packages */
} UvSettings;

/* The first group of @pattern in @text, or NULL. */
static char *
capture(const char *pattern, const char *text)
{
    g_auto(GStrv) parts = g_regex_split_simple(pattern, text, G_REGEX_RAW, 0);
    return g_strv_length(parts) > 1 ? g_strdup(parts[1]) : NULL;
}

static char *
erase(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(regex, text, -1, 0, "", 0, NULL);
}

static bool
has(const char *text, const char *part)
{
    return text != NULL && strstr(text, part) != NULL;
}

static void
add_index(UvSettings *shown, const char *text)
{
    g_autofree char *url = capture("given:Some\\(\"(http[^\"]*)", text);
    g_autofree char *name = capture("IndexName\\(\"([^\"]*)", text);
    if (url == NULL || has(name, UV_ENTRY) || has(text, "format:Flat"))
        return;
    json_array_append_new(shown->indexes, json_pack("{ss* ss sb}", "name", name, "url", url,
                                                    "default", has(text, "default:true")));
    shown->has_other |= !has(text, "url:Pypi");
    shown->has_mirror |= !has(text, "url:Pypi") && has(text, "explicit:false");
}

/* Like run_unseen(), without the options that silence uv. */
static char *
run_loudly(Cmdline command, const char *input, bool *succeeded)
{
    for (unsigned i = command.words->len; i-- > 1;) {
        const char *word = word_at(&command, i);
        if (fits_regex(word, "^(--quiet|-q+)$"))
            g_ptr_array_remove_index(command.words, i);
        else if (fits_regex(word, "^-[nqU]+$"))
            command.words->pdata[i] = erase("q", word);
    }
    return run_unseen(command, input, succeeded);
}

/* It has no text if uv refuses the command. */
static UvSettings
show_settings(const Cmdline *command)
{
    bool has_shown = false;
    g_autofree char *printed =
        run_loudly(make_command(command, "--show-settings", 1), "", &has_shown);
    UvSettings shown = {has_shown ? erase(UNSEEN, printed) : NULL, json_array()};
    g_autofree char *list =
        capture("IndexLocations\\{(.*?)flat_index", has_shown ? shown.text : "");
    g_auto(GStrv) parts = g_regex_split_simple(INDEX, list != NULL ? list : "", G_REGEX_RAW, 0);
    for (unsigned i = 1; i < g_strv_length(parts); i += 2)
        add_index(&shown, parts[i]);
    shown.has_age = has(shown.text, "ExcludeNewer{global:Some");
    shown.has_exemption =
        has(shown.text, "exclude_newer:Some(Disabled") || has(shown.text, ",):Disabled");
    return shown;
}

/* Less slop's entries, where an index was named, and the time. */
static char *
make_comparable(const UvSettings *shown)
{
    return erase("(?=Index\\{name:Some\\(IndexName\\(\"" UV_ENTRY ")" INDEX
                 "|origin:(None|Some\\(\\w+,\\))|tv_n?sec:\\d+",
                 shown->text != NULL ? shown->text : "");
}

static json_t *
read_toml(const char *folder, const char *name)
{
    g_autofree char *text = inside_read_in(folder, name);
    return format_parse(&format_toml, text);
}

/* uv keeps an index that is named twice. */
static void
put_under(json_t *tree, json_t *lower)
{
    if (json_array_extend(json_object_get(tree, "index"), json_object_get(lower, "index")) == 0)
        json_object_del(lower, "index");
    format_merge(tree, lower);
}

/* The user's settings without slop's entries, under those in @folder, which may be NULL. */
static json_t *
read_settings(const char *folder)
{
    json_auto_t *user = read_toml(g_get_user_config_dir(), "uv/uv.toml");
    json_t *list = json_object_get(user, "index");
    for (size_t i = json_array_size(list); i-- > 0;)
        if (uv_is_entry(json_array_get(list, i)))
            json_array_remove(list, i);
    if (json_array_size(list) == 0)
        json_object_del(user, "index");
    if (folder == NULL)
        return g_steal_pointer(&user);

    json_auto_t *manifest = read_toml(folder, "pyproject.toml");
    json_auto_t *tree = read_toml(folder, "uv.toml");
    if (json_object_size(tree) == 0)
        json_object_update(tree, json_object_get(json_object_get(manifest, "tool"), "uv"));
    if (json_object_size(tree) == 0)
        return NULL;
    g_auto(GStrv) keys = g_strsplit(PROJECT_KEYS, " ", -1);
    for (char **key = keys; *key != NULL; key++)
        json_object_del(tree, *key);
    put_under(tree, user);
    return g_steal_pointer(&tree);
}

/* Takes the option that names @url out of @command, and tells whether that or a variable did. */
static bool
take_naming(Cmdline *command, const char *url)
{
    for (unsigned at = 0; (at = find_word(command, at + 1, NAMING)) > 0;) {
        unsigned count = strchr(word_at(command, at), '=') != NULL ? 1 : 2;
        const char *value = word_at(command, at + count - 1);
        if (value != NULL && g_str_has_suffix(value, url))
            return g_ptr_array_remove_range(command->words, at, count) != NULL;
    }
    return has(g_getenv("UV_DEFAULT_INDEX"), url) || has(g_getenv("UV_INDEX"), url);
}

/* Those that options and variables name would come before any file. Returns them as settings. */
static json_t *
take_named(Cmdline *command, unsigned at, const UvSettings *shown)
{
    json_t *list = json_array(), *entry;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t i;
    json_array_foreach(shown->indexes, i, entry) {
        const char *url = format_text(entry, "url");
        if (g_hash_table_add(seen, (char *)url) && take_naming(command, url))
            json_array_append(list, entry);
    }
    if (json_array_size(list) == 0)
        return json_object();
    insert_words(command, at, NO_NAMING);
    return json_pack("{so}", "index", list);
}

/* A uv that has any entry takes a lockfile for stale if that names an index that has none. */
static void
age_indexes(json_t *tree, const Cmdline *command, const UvSettings *shown, AgeScope scope)
{
    bool has_default = false;
    size_t i;
    json_t *entry;
    json_array_foreach(shown->indexes, i, entry) {
        const char *url = format_text(entry, "url");
        has_default |= json_is_true(json_object_get(entry, "default"));
        if (scope == AGE_ALL || g_str_has_prefix(url, PYPI))
            uv_age_index(tree, url);
    }
    if (!has_default)
        uv_age_index(tree, PYPI);

    g_autofree char *path = inside_find(command->folder, "uv.lock");
    g_autofree char *lock = inside_read(json_array_size(shown->indexes) == 0 ? path : NULL);
    g_auto(GStrv) parts = g_regex_split_simple("\\{ registry = \"([^\"]*)", lock, G_REGEX_RAW, 0);
    for (i = 1; i < g_strv_length(parts); i += 2)
        uv_age_index(tree, has(parts[i], "://")
                               ? parts[i]
                               : g_canonicalize_filename(parts[i], g_path_get_dirname(path)));
}

/* Whether uv shows the same with @tree, and has understood slop's entries. */
static char *
try_settings(const Cmdline *command, json_t *tree, const UvSettings *shown, AgeScope scope)
{
    g_autofree char *text = format_write(&format_toml, tree);
    g_autofree char *folder = inside_make_config("uv/uv.toml", text);
    g_autofree char *option = g_strdup_printf("--config-file=%s/uv/uv.toml", folder);
    Cmdline trial = make_command(command, option, 1);
    UvSettings after = show_settings(&trial);
    g_autofree char *wanted = make_comparable(shown), *found = make_comparable(&after);
    bool is_aged = has(after.text, "exclude_newer:Some(Enabled");
    if (!g_str_equal(wanted, found) || (scope == AGE_ALL && !is_aged))
        return NULL;
    bool has_features = !has(after.text, "flags:[]"); /* which the option would outrank */
    return g_strconcat(option, is_aged && !has_features ? " " UV_FEATURE : "", NULL);
}

/* Gives @command, of which uv has @shown that, the age for @scope. With @at, the place behind its
 * verb, that includes indexes that options and variables name. Returns the options that give
 * another command the same settings, or NULL if it cannot be done. */
static char *
configure_age(Cmdline *command, unsigned at, const UvSettings *shown, AgeScope scope)
{
    Cmdline changed = make_command(command, "", 1);
    json_auto_t *named = at > 0 ? take_named(&changed, at, shown) : json_object();

    /* uv takes the settings of a workspace's root, or of the nearest folder that has any. */
    g_autofree char *folder = g_strdup(command->folder);
    for (char *end = folder + strlen(folder), *options;; end = strrchr(folder, '/')) {
        if (end != NULL)
            *end = '\0';
        json_auto_t *own = read_settings(end != NULL ? folder : NULL);
        json_auto_t *tree = json_deep_copy(named);
        put_under(tree, own);
        if (scope != AGE_NONE)
            age_indexes(tree, command, shown, scope);
        if (own != NULL && (options = try_settings(&changed, tree, shown, scope)) != NULL) {
            command->words = make_command(&changed, options, 1).words;
            return options;
        }
        if (end == NULL)
            break;
    }

    /* Then at least no entry of slop's outranks what the user asked for. */
    json_auto_t *user = read_settings(NULL);
    if (scope != AGE_ALL && user != NULL)
        g_setenv("XDG_CONFIG_HOME",
                 inside_make_config("uv/uv.toml", format_write(&format_toml, user)), TRUE);
    return NULL;
}

static const char *
find_value(const Cmdline *command, const char *option, const char *variable)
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
static Cmdline
make_other(const Cmdline *command, const char *options, const char *list)
{
    g_autofree char *all = g_strconcat(options, " ", list, " --project", NULL);
    Cmdline other = make_command(command, all, G_MAXUINT);
    other.words->pdata[0] = "uv";
    g_ptr_array_add(other.words, (char *)command->folder);
    return other;
}

/* Whether locking would choose releases. */
static bool
is_stale(const Cmdline *command, const char *options)
{
    bool has_locked = false;
    g_autofree char *answer =
        run_unseen(make_other(command, options, "lock --dry-run --offline"), "", &has_locked);
    if (strstr(answer, "removal of exclude newer") != NULL)
        return true; /* an exemption that was left behind */
    return fits_regex(answer, has_locked ? "(?ms)^Resolved \\d+ packages.*^(Add|Update) "
                                         : "No solution|Network");
}

static bool
is_script(const char *path)
{
    g_autofree char *text = inside_read(g_str_has_suffix(path, ".py") ? path : NULL);
    return strstr(path, "://") != NULL || fits_regex(text, "(?m)^# /// script\\r?$");
}

/* Whether it is a `uv run` that only runs a program in the project. Adds the options that select
 * packages to @check. */
static bool
is_plain_run(const Cmdline *command, Cmdline *check)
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
run_chooses(const Cmdline *command)
{
    return has_word(command, "--with* -w --script " UPGRADING) ||
           is_script(word_at(command, find_word(command, 1, "*.py")));
}

/* Whether the command may write the project's lockfile. */
static bool
may_lock(const Cmdline *command, const char *verb)
{
    return is_among(verb, "add remove version") ||
           (is_among(verb, LOCKING " run") &&
            !has_word(command, "--frozen --no-sync --no-project") &&
            !is_script(word_at(command, find_word(command, 1, "*.py"))));
}

/* What follows an operand may be the options of a program that uv runs. */
static bool
is_locked(const Cmdline *command, unsigned at, const char *verb)
{
    const char *end = is_among(verb, "run") ? find_operand(command, at) : NULL;
    for (; word_at(command, at) != end; at++)
        if (is_among(word_at(command, at), "--locked --check"))
            return true;
    return is_among(g_getenv("UV_LOCKED"), "1 true");
}

static bool
misses_dates(Cmdline trial, const char *input)
{
    g_autofree char *answer = run_loudly(trial, input, NULL);
    return strstr(answer, "is missing an upload date") != NULL;
}

/* Another command must ask no index that this one would not. */
static bool
other_misses_dates(Cmdline other, const UvSettings *shown, const char *input)
{
    return json_equal(show_settings(&other).indexes, shown->indexes) && misses_dates(other, input);
}

/* uv finds no release on an index that gives no upload times. A mirror is asked once for a package
 * that builds need; and what the command would choose is tried without installing it. */
static bool
is_undated(const Cmdline *aged, const UvSettings *shown, const char *options, const char *verb)
{
    if (inside_has_noted(TOPIC_UNDATED, "uv"))
        return true;
    if (shown->has_mirror && !inside_has_noted(TOPIC_DATED, "uv")) {
        Cmdline other = make_other(aged, options, "pip compile --no-deps --no-build -");
        if (other_misses_dates(other, shown, "setuptools"))
            return true;
        inside_note_once(TOPIC_DATED, "uv");
    }
    if (has_word(aged, "--frozen") || is_among(verb, "compile tool") ||
        !(aged->installs || aged->fetches))
        return false;
    if (!is_among(verb, "add lock sync install"))
        return other_misses_dates(make_other(aged, options, "lock --dry-run"), shown, "");

    Cmdline trial = make_command(aged, "", 1);
    const char *option = is_among(verb, "add") ? "--no-sync" : "--dry-run";
    if (!has_word(aged, option))
        insert_words(&trial, find_word(aged, 1, verb) + 1, option);
    return misses_dates(trial, "");
}

/* The nearest one above may be that of a project which has nothing to do with this one. */
static bool
has_lockfile(const Cmdline *command)
{
    g_autofree char *root = run_unseen(make_other(command, "", "workspace dir"), "", NULL);
    g_autofree char *last = capture("(?m)^(/.*)", root); /* it may warn first */
    return last == NULL || *inside_read_in(last, "uv.lock") != '\0';
}

/* Nothing can clean up after `uv run`, and `uv export` prints its options, so those lock first. */
static void
keep_locked(Cmdline *command, const Cmdline *aged, const UvSettings *shown, const char *options,
            const char *verb)
{
    char *exempt = uv_lock_exempt(command, shown->text);
    if (*exempt == '\0' || !may_lock(command, verb) || has_word(command, "--script*") ||
        !(is_among(verb, "add remove version") || has_word(command, "--refresh* " UPGRADING) ||
          is_stale(aged, options)) ||
        !has_lockfile(command))
        return;
    command->exempt = exempt;
    uv_lock_divert(command);
    if (is_among(verb, "run export")) {
        bool is_named = has_word(aged, "--index=");
        g_autofree char *list = g_strconcat("lock -q", exempt, is_named ? " " NO_NAMING : "", NULL);
        g_free(run_unseen(make_other(aged, options, list), "", NULL));
        uv_lock_clean(command);
        command->exempt = NULL;
    }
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
set_age(Cmdline *command, unsigned at, const char *verb, bool has_lock)
{
    UvSettings shown = show_settings(command);
    if (shown.text == NULL || strstr(shown.text, "index_locations") == NULL)
        return;
    if (has_lock && shown.has_age)
        command->topic = NULL;
    Cmdline aged = *command;
    const char *options =
        command->topic != NULL ? configure_age(&aged, has_lock ? at : 0, &shown, AGE_ALL) : NULL;
    if (command->topic != NULL && options == NULL && has_lock)
        command->topic = TOPIC_UNAGED;
    if (command->topic == NULL && may_lock(command, verb) && !is_locked(command, at, verb))
        inside_note_once(TOPIC_ADMITTED, "uv");

    /* A lockfile with a young release passes, unless uv has to choose again. */
    if (options != NULL && has_lock && is_locked(command, at, verb) &&
        (has_word(command, "--refresh*") || is_stale(&aged, options)))
        command->topic = NULL;
    else if (options != NULL && has_lock && !is_locked(command, at, verb))
        keep_locked(command, &aged, &shown, options, verb);
    const char *exempt = command->exempt != NULL ? command->exempt : "";
    insert_words(&aged, find_word(&aged, 1, verb) + 1, exempt);

    if (command->topic == NULL) {
        configure_age(command, 0, &shown, AGE_NONE);
    } else if (shown.has_other && !command->asks_no_index &&
               is_undated(&aged, &shown, options != NULL ? options : "", verb)) {
        command->topic = TOPIC_UNDATED;
        insert_words(command, find_word(command, 1, verb) + 1, exempt);
        configure_age(command, 0, &shown, AGE_PYPI);
        if (!has_lock)
            g_setenv("UV_EXCLUDE_NEWER", "false", TRUE);
    } else {
        /* `uv add` also records an index that an option or a variable names. */
        if (is_among(verb, "add") && has_word(&aged, "--index=")) {
            insert_words(command, at, has_word(command, UPGRADING) ? "--frozen" : "");
            command->follow_up = command->words;
        }
        command->words = aged.words;
    }

    if (g_strcmp0(command->topic, TOPIC_AGE) != 0 || shown.has_exemption)
        drop_cutoff();
}

/* For a command that writes its own words into its output. */
static void
move_to_variables(Cmdline *command)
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
find_verb(const Cmdline *command)
{
    unsigned at = find_word(command, 1, VERBS " " OTHER_VERBS);
    while (at > 0 && is_among(word_at(command, at - 1), "--directory --project"))
        at = find_word(command, at + 1, VERBS " " OTHER_VERBS);
    return at;
}

void
uv_prepare(Cmdline *command)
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

    Cmdline check = make_command(command, "sync --check --locked --inexact --offline", G_MAXUINT);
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
        is_among(verb, "add pip") || has_word(command, "--dry-run --script* --outdated " UPGRADING);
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
    char *option = age_cutoff("--exclude-newer=" HOURLY_CUTOFF);
    if (g_str_equal(command->topic, TOPIC_AGE))
        insert_words(command, is_uvx ? 1 : find_word(command, 1, next) + 1, option);
    if (!is_among(next, "run")) {
        command->installs = command->chooses = true;
        command->cutoff = strchr(option, '=') + 1;
    }
}

void
uv_finish(const Cmdline *command, int status)
{
    if (command->exempt != NULL)
        uv_lock_clean(command);
    if (status == 0 && command->follow_up != NULL)
        g_free(run_unseen((Cmdline){command->program, command->follow_up}, "", NULL));
    if (command->cutoff != NULL)
        uv_lock_clean_receipts(command);
}
