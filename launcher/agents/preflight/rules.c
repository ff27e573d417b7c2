#include "launcher/agents/preflight/rules.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/agents/preflight/config.h"
#include "launcher/host/formats/formats.h"

#define FILE_SIZE_MAX (64 << 20)
#define KEY_LENGTH_MAX 8192 /* with those above it */
#define WORD G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    const char *const *rules;
    const json_t *toml_keys; /* or NULL */
    GString *key;            /* where the search is, and in the end what it found */
} KeySearch;

GPtrArray *
rules_new(void)
{
    return g_ptr_array_new_null_terminated(1, g_free, TRUE);
}

void
rules_add_all(GPtrArray *rules, const char *const *more)
{
    for (; *more != NULL; more++)
        g_ptr_array_add(rules, g_strdup(*more));
}

/* GLib's patterns are compiled at each use, and a file may have many thousands of keys. */
static bool
matches(const char *pattern, const char *end, const char *text)
{
    const char *after_star = NULL;
    const char *tried = NULL;
    while (*text != '\0') {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            tried = text;
        } else if (pattern < end &&
                   (*pattern == '?' || g_ascii_tolower(*pattern) == g_ascii_tolower(*text))) {
            pattern++;
            text++;
        } else if (after_star != NULL) {
            pattern = after_star;
            text = ++tried;
        } else {
            return false;
        }
    }
    return pattern + strspn(pattern, "*") == end;
}

bool
rules_forbid(const char *const *rules, const char *key, const char *value)
{
    bool is_forbidden = false;
    for (; *rules != NULL; rules++) {
        bool exempts = **rules == '!';
        const char *rule = *rules + exempts;
        const char *wanted = strchr(rule, '=') + 1;
        if (!matches(rule, wanted - 1, key) ||
            (value != NULL ? !matches(wanted, wanted + strlen(wanted), value)
                           : exempts && strcmp(wanted, "*") != 0))
            continue;
        if (exempts)
            return false;
        is_forbidden = true;
    }
    return is_forbidden;
}

const char *
rules_find_in_toml(const Toml *toml, const char *const *keys, const char *const *rules)
{
    for (; *keys != NULL; keys++) {
        const char *key = *keys + (**keys == '*');
        g_autofree char *value = key == *keys
                                     ? toml_get(toml, key)
                                     : g_strdup(strstr(toml->bare, key) != NULL ? "" : NULL);
        if (value != NULL && rules_forbid(rules, key, value))
            return key;
    }
    return NULL;
}

char *
rules_spell(const json_t *value)
{
    if (json_is_number(value))
        return g_strdup_printf("%.15g", json_number_value(value));
    return json_is_string(value) ? g_strdup(json_string_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY);
}

static bool
find_in_toml(KeySearch *search, const char *text)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (size_t i = 0; i < json_array_size(search->toml_keys); i++)
        g_ptr_array_add(keys, (char *)json_string_value(json_array_get(search->toml_keys, i)));

    g_auto(Toml) toml = {0};
    if (!toml_parse(&toml, NULL, text, NULL))
        return true;
    const char *found = rules_find_in_toml(&toml, (const char *const *)keys->pdata, search->rules);
    if (found != NULL)
        g_string_assign(search->key, found);
    return found != NULL;
}

/* The value of an array is its JSON, unless it holds objects. */
static bool
find_in_json(KeySearch *search, json_t *value)
{
    size_t length = search->key->len;
    if (length > KEY_LENGTH_MAX || g_str_has_suffix(search->key->str, "__proto__"))
        return true;

    size_t i;
    const char *name;
    json_t *member;
    json_object_foreach(value, name, member) {
        g_string_append_printf(search->key, "%s%s", length > 0 ? "." : "", name);
        if (find_in_json(search, member))
            return true;
        g_string_truncate(search->key, length);
    }
    json_array_foreach(value, i, member) {
        if (json_is_object(member) && find_in_json(search, member))
            return true;
    }
    if (json_is_object(value))
        return false;

    g_autofree char *text = rules_spell(value);
    if (search->toml_keys != NULL)
        return g_str_has_suffix(search->key->str, ".contents") && find_in_toml(search, text);
    return rules_forbid(search->rules, search->key->str, text);
}

static bool
holds_variables(const char *path)
{
    return g_str_has_suffix(path, "/.env");
}

/* The value of =WORD at the end of a line, or NULL. Any other may be made of other variables. */
static char *
plain_value(const char *text)
{
    size_t length = *text == '=' ? strspn(text + 1, WORD) : 0;
    const char *end = length > 0 ? text + 1 + length : "?";
    end += *end == '\r';
    return *end == '\n' || *end == '\0' ? g_strndup(text + 1, length) : NULL;
}

/* Readers differ on what ends a line and what is a blank, so a name may follow any unusual byte. */
static bool
find_in_variables(KeySearch *search, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (at > text && (g_ascii_isprint(at[-1]) || at[-1] == '\t'))
            continue;
        const char *name = at + strspn(at, " \t");
        if (g_str_has_prefix(name, "export ") || g_str_has_prefix(name, "export\t"))
            name += strlen("export") + strspn(name + strlen("export"), " \t");
        size_t length = strspn(name, WORD);
        g_string_append_len(g_string_truncate(search->key, 0), name, (gssize)length);
        g_autofree char *value = plain_value(name + length);
        if (length > 0 && rules_forbid(search->rules, search->key->str, value))
            return true;
    }
    return false;
}

/* It ends a comment for some readers only. */
static bool
has_lone_return(const char *text)
{
    while ((text = strchr(text, '\r')) != NULL && *++text == '\n')
        continue;
    return text != NULL;
}

/* opencode replaces {env:NAME} and {file:PATH} before it parses, and so one could end a string or a
 * comment. */
static bool
has_wild_substitution(const char *text)
{
    for (const char *at = text; (at = strchr(at, '{')) != NULL; at++)
        if ((g_str_has_prefix(at, "{env:") || g_str_has_prefix(at, "{file:")) &&
            (at[1 + strcspn(at + 1, "{}\"\r\n")] != '}' || (at > text && at[-1] == '*')))
            return true;
    return false;
}

static bool
is_syntax_error(const json_error_t *flaw)
{
    enum json_error_code code = json_error_code(flaw);
    return code == json_error_invalid_syntax || code == json_error_premature_end_of_input ||
           code == json_error_end_of_input_expected;
}

static void
export_variables(const json_t *patterns, json_t *variables)
{
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        bool is_wanted = false;
        for (size_t i = 0; i < json_array_size(patterns); i++)
            is_wanted |=
                g_pattern_match_simple(json_string_value(json_array_get(patterns, i)), name);
        g_autofree char *text = is_wanted ? rules_spell(value) : NULL;
        if (text != NULL)
            setenv(name, text, false);
    }
}

char *
rules_find(const json_t *source, const char *place, const char *text, GError **error)
{
    g_auto(GStrv) rules = g_strsplit(json_string_value(json_object_get(source, "rules")), "\n", -1);
    g_autoptr(GString) key = g_string_new(NULL);
    KeySearch search = {(const char *const *)rules, json_object_get(source, "toml"), key};

    g_autofree char *plain = g_strdup(text);
    while (g_str_has_prefix(plain + strspn(plain, " \t\r\n"), BYTE_ORDER_MARK))
        memset(plain + strspn(plain, " \t\r\n"), ' ', strlen(BYTE_ORDER_MARK));
    bool is_json = !holds_variables(place);
    if (is_json)
        format_make_plain_json(plain);
    if (plain[strspn(plain, " ")] == '\0')
        return g_strdup("");

    json_error_t flaw;
    json_auto_t *settings = is_json ? json_loads(plain, JSON_DECODE_INT_AS_REAL, &flaw) : NULL;
    if (json_is_true(json_object_get(source, "strict"))
            ? settings == NULL || has_wild_substitution(text) || has_lone_return(text)
            : is_json && settings == NULL && !is_syntax_error(&flaw))
        return fail_null(
            error,
            "%s is not plain JSON, so slop cannot tell which credential it chooses. Correct it.",
            place);
    if (is_json ? settings == NULL || !find_in_json(&search, settings)
                : !find_in_variables(&search, plain)) {
        export_variables(json_object_get(source, "exports"), json_object_get(settings, "env"));
        return g_strdup("");
    }
    return g_strdup(key->str);
}

bool
rules_check_text(const json_t *source, const char *place, const char *text, GError **error)
{
    g_autofree char *key = rules_find(source, place, text, error);
    if (key != NULL && *key != '\0')
        return fail_with(error, "%.100s in %s %s", key, place,
                         json_string_value(json_object_get(source, "verdict")));
    return key != NULL;
}

/* What stands for a denied file is empty. It may be an outer Jail's. */
static bool
is_mask(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &status) == 0 &&
           (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) && S_ISREG(status.stx_mode) &&
           !(status.stx_mode & DEFFILEMODE) && status.stx_size > 0;
}

bool
rules_check_file(const json_t *source, const char *path, GError **error)
{
    struct stat status;
    g_autofd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (is_mask(path) && !holds_variables(path)) {
        g_autofree char *word = g_shell_quote(path);
        return fail_as(ERROR_MASKED, error, PREFLIGHT_MASKED_FORMAT, path, word);
    }
    if (fd < 0 || fstat(fd, &status) < 0 || S_ISDIR(status.st_mode))
        return true;

    char buffer[BUFSIZ];
    ssize_t count = S_ISFIFO(status.st_mode) ? -1 : 1;
    g_autoptr(GString) text = g_string_new(NULL);
    while (count > 0 && text->len <= FILE_SIZE_MAX && (count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(text, buffer, count);
    if (count == 0 && strlen(text->str) == text->len)
        return rules_check_text(source, path, text->str, error);

    return fail_with(
        error,
        "%s is not a plain file of UTF-8 text and at most 64 MiB, so slop cannot tell which credential it chooses. Correct or remove it.",
        path);
}
