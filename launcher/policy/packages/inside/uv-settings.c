#include "launcher/policy/packages/inside/uv-settings.h"

#include <string.h>

#include "launcher/policy/packages/uv-age.h"

#define INDEX "Index(\\{(?:[^{}]++|(?-1))*\\}),"
/* Warnings, blanks, and the indexes that `uv add` is to record. */
#define UNSEEN "(?m)^warning:.*|^    indexes: \\[(\\],|(?s:.*?)^    \\],)|\\s"
#define NAMING "--index --index=* --default-index --default-index=*"

/* uv reads these from a pyproject.toml in any case, and refuses them in another file. */
#define PROJECT_KEYS                                                                               \
    "build-backend conflicts default-groups dependency-groups dev-dependencies environments "      \
    "managed minimum-libc-version package required-environments sources workspace"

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
add_index(Shown *shown, const char *text)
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

char *
uv_ask(Command command, const char *input, bool *succeeded)
{
    for (unsigned i = command.words->len; i-- > 1;) {
        const char *word = word_at(&command, i);
        if (g_regex_match_simple("^(--quiet|-q+)$", word, G_REGEX_RAW, 0))
            g_ptr_array_remove_index(command.words, i);
        else if (g_regex_match_simple("^-[nqU]+$", word, G_REGEX_RAW, 0))
            command.words->pdata[i] = erase("q", word);
    }
    return ask(command, input, succeeded);
}

Shown
uv_show(const Command *command)
{
    bool has_shown = false;
    g_autofree char *printed = uv_ask(make_command(command, "--show-settings", 1), "", &has_shown);
    Shown shown = {has_shown ? erase(UNSEEN, printed) : NULL, json_array()};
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
make_comparable(const Shown *shown)
{
    return erase("(?=Index\\{name:Some\\(IndexName\\(\"" UV_ENTRY ")" INDEX
                 "|origin:(None|Some\\(\\w+,\\))|tv_n?sec:\\d+",
                 shown->text != NULL ? shown->text : "");
}

static json_t *
read_toml(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *text = inside_read(path);
    return format_toml.parse(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));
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
    json_auto_t *user = read_toml(CONFIG_FOLDER, "uv/uv.toml");
    json_t *list = json_object_get(user, "index");
    for (size_t i = json_array_size(list); i-- > 0;)
        if (has(json_string_value(json_object_get(json_array_get(list, i), "name")), UV_ENTRY))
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
take_naming(Command *command, const char *url)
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
take_named(Command *command, unsigned at, const Shown *shown)
{
    json_t *list = json_array(), *entry;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    size_t i;
    json_array_foreach(shown->indexes, i, entry) {
        const char *url = json_string_value(json_object_get(entry, "url"));
        if (g_hash_table_add(seen, (char *)url) && take_naming(command, url))
            json_array_append(list, entry);
    }
    if (json_array_size(list) == 0)
        return json_object();
    g_ptr_array_insert(command->words, (int)at, "--default-index=");
    g_ptr_array_insert(command->words, (int)at, "--index=");
    return json_pack("{so}", "index", list);
}

/* A uv that has any entry takes a lockfile for stale if that names an index that has none. */
static void
age_indexes(json_t *tree, const Command *command, const Shown *shown, Reach reach)
{
    bool has_default = false;
    size_t i;
    json_t *entry;
    json_array_foreach(shown->indexes, i, entry) {
        const char *url = json_string_value(json_object_get(entry, "url"));
        has_default |= json_is_true(json_object_get(entry, "default"));
        if (reach == AGE_ALL || g_str_has_prefix(url, PYPI))
            uv_age_index(tree, url);
    }
    if (!has_default)
        uv_age_index(tree, PYPI);

    g_autofree char *path = inside_find_from(command->folder, "uv.lock");
    g_autofree char *lock = inside_read(json_array_size(shown->indexes) == 0 ? path : NULL);
    g_auto(GStrv) parts = g_regex_split_simple("\\{ registry = \"([^\"]*)", lock, G_REGEX_RAW, 0);
    for (i = 1; i < g_strv_length(parts); i += 2)
        uv_age_index(tree, has(parts[i], "://")
                               ? parts[i]
                               : g_canonicalize_filename(parts[i], g_path_get_dirname(path)));
}

/* Whether uv shows the same with @tree, and has understood slop's entries. */
static char *
try_settings(const Command *command, json_t *tree, const Shown *shown, Reach reach)
{
    g_autofree char *text = format_toml.write(tree);
    g_autofree char *folder = inside_make_config("uv/uv.toml", text);
    g_autofree char *option = g_strdup_printf("--config-file=%s/uv/uv.toml", folder);
    Command trial = make_command(command, option, 1);
    Shown after = uv_show(&trial);
    g_autofree char *wanted = make_comparable(shown), *found = make_comparable(&after);
    bool is_aged = has(after.text, "exclude_newer:Some(Enabled");
    if (!g_str_equal(wanted, found) || (reach == AGE_ALL && !is_aged))
        return NULL;
    bool has_features = !has(after.text, "flags:[]"); /* which the option would outrank */
    return g_strconcat(option, is_aged && !has_features ? " " UV_FEATURE : "", NULL);
}

char *
uv_set_age(Command *command, unsigned at, const Shown *shown, Reach reach)
{
    Command changed = make_command(command, "", 1);
    json_auto_t *named = at > 0 ? take_named(&changed, at, shown) : json_object();

    /* uv takes the settings of a workspace's root, or of the nearest folder that has any. */
    g_autofree char *folder = g_strdup(command->folder);
    for (char *end = folder + strlen(folder), *options;; end = strrchr(folder, '/')) {
        if (end != NULL)
            *end = '\0';
        json_auto_t *own = read_settings(end != NULL ? folder : NULL);
        json_auto_t *tree = json_deep_copy(named);
        put_under(tree, own);
        if (reach != AGE_NONE)
            age_indexes(tree, command, shown, reach);
        if (own != NULL && (options = try_settings(&changed, tree, shown, reach)) != NULL) {
            command->words = make_command(&changed, options, 1).words;
            return options;
        }
        if (end == NULL)
            break;
    }

    /* Then at least no entry of slop's outranks what the user asked for. */
    json_auto_t *user = read_settings(NULL);
    if (reach != AGE_ALL && user != NULL)
        g_setenv("XDG_CONFIG_HOME", inside_make_config("uv/uv.toml", format_toml.write(user)),
                 TRUE);
    return NULL;
}
