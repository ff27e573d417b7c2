#include "launcher/policy/packages/known.h"

#include <fnmatch.h>
#include <string.h>

#include "jail/policy.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"
#define TOKEN_LENGTH_MIN 12
#define TOKEN_CHANGES_MIN 3 /* between digits and letters */
#define WORD_LENGTH_MIN 3
#define WORD_LENGTH_MAX 27
#define VALUE_SIZE_MAX 4096

#define is_key(key, patterns) is_among_with(key, patterns, FNM_PATHNAME)

static bool
has_only(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

/* The rules take time to compile, and find nothing in small letters alone. */
static bool
holds_secret(const char *text)
{
    return !has_only(text, G_CSET_a_2_z "-./*,!") && !has_only(text, G_CSET_DIGITS) &&
           !g_str_equal(text, "external:http:*") && values_hold_secret(text, strlen(text));
}

/* Whether a part of a path has both cases, and too much that is no word, as "MyCompanyFeed2" is. */
static bool
is_jumbled(const char *part, size_t length)
{
    size_t capitals = 0, small = 0, stray = 0;
    for (size_t i = 0, run; i < length; i += MAX(run, 1)) {
        size_t capital = g_ascii_isupper(part[i]) ? 1 : 0;
        run = capital + strspn(part + i + capital, G_CSET_a_2_z);
        capitals += capital;
        small += run - capital;
        stray += run >= WORD_LENGTH_MIN ? 0 : g_ascii_isdigit(part[i]) ? 1 : run;
    }
    return capitals > 0 && small > 0 && length >= TOKEN_LENGTH_MIN && stray * 5 >= length * 2;
}

/* Some registries take a token as a part of the path. It may be a UUID. values_look_random would
 * take the names that companies give their feeds for one. */
static bool
has_token(const char *text)
{
    if (values_mix_digits(text, TOKEN_LENGTH_MIN, TOKEN_CHANGES_MIN))
        return true;
    for (size_t length; *text != '\0'; text += MAX(length, 1)) {
        length = strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS);
        if (length > WORD_LENGTH_MAX ||
            strspn(text, G_CSET_DIGITS "abcdefABCDEF-") > WORD_LENGTH_MAX ||
            is_jumbled(text, length) || is_jumbled(text, strspn(text, NAME_CHARACTERS "-")))
            return true;
    }
    return false;
}

static bool
path_has_token(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", -1);
    for (char **part = parts; *part != NULL && part[1] != NULL; part++)
        if (*part[1] != '\0' && is_among(*part, "auth key priv secret token *[-_]token"))
            return true;
    return has_token(path) || strpbrk(path, "$=;:") != NULL || holds_secret(path);
}

static bool
is_host(const char *host)
{
    const char *port = host + (*host == '[' ? strcspn(host, "]") : 0);
    port += strcspn(port, ":");
    return has_only(host, NAME_CHARACTERS "-.:[]") &&
           has_only(port + (*port == ':'), G_CSET_DIGITS);
}

/* Appends @word without its user, password, query and fragment. A word with no scheme is a folder,
 * or a keyword such as "direct". */
static bool
append_address(GString *all, const char *word, bool *had_password)
{
    const char *start = strstr(word, "://");
    if (start == NULL) {
        g_string_append(all, word);
        return strchr(word, '@') == NULL && !path_has_token(word);
    }

    g_autofree char *scheme = g_strndup(word, (size_t)(start - word)); /* or uv's NAME=SCHEME */
    start += strlen("://");
    g_autofree char *authority = g_strndup(start, strcspn(start, "/?#"));
    const char *rest = start + strlen(authority), *user_end = strrchr(authority, '@');
    const char *host = user_end != NULL ? user_end + 1 : authority;
    g_autofree char *path = g_strndup(rest, strcspn(rest, "?#"));
    bool is_git = g_str_has_suffix(scheme, "ssh") && g_str_has_prefix(authority, "git@");
    *had_password = user_end != NULL || !g_str_equal(path, rest);
    g_string_append_printf(all, "%s://%s%s%s", scheme, is_git ? "git@" : "", host, path);

    /* A password with a slash in it would pass for a host and a path. */
    const char *sign = strchr(rest, '@');
    bool is_split = sign != NULL && sign[-1] != '/' &&
                    (strchr(host, '.') == NULL || strcspn(sign, ".:") < strcspn(sign, "/"));
    return has_only(scheme, NAME_CHARACTERS "+-.=") && is_host(host) && !is_split &&
           !path_has_token(path);
}

/* Go asks the next of a list after a "|" if one cannot be reached, and after a "," if it has no
 * such module, which is what many say to a stranger. */
static char *
clean_addresses(const char *text)
{
    g_autoptr(GString) all = g_string_new(NULL);
    while (*text != '\0' && *text != '#' && *text != ';') {
        bool had_password = false;
        g_autofree char *word = g_strndup(text, strcspn(text, " ,|"));
        if (!append_address(all, word, &had_password))
            return NULL;
        text += strlen(word);
        if (*text == '\0' || (had_password && *text != ' '))
            break;
        g_string_append_c(all, *text++ == ' ' ? ' ' : ',');
    }
    return strchr(text, '@') == NULL || strstr(text, "://") != NULL ? g_strchomp(g_strdup(all->str))
                                                                    : NULL;
}

/* ${NAME}, Maven's ${env.NAME} and Yarn's ${NAME:-DEFAULT}. What may be a secret is left as "$". */
static char *
expand(const char *text, bool may_expand)
{
    GString *all = g_string_new(NULL);
    for (const char *start, *end;
         (start = strstr(text, "${")) != NULL && (end = strchr(start, '}')) != NULL;
         text = end + 1) {
        g_string_append_len(all, text, start - text);
        start += strlen(g_str_has_prefix(start, "${env.") ? "${env." : "${");
        g_autofree char *name = g_strndup(start, strspn(start, NAME_CHARACTERS));
        const char *after = start + strlen(name), *value = g_getenv(name);
        if (!may_expand || values_name_sounds_secret(name))
            g_string_append_c(all, '$');
        else if (value == NULL && g_str_has_prefix(after, ":-"))
            g_string_append_len(all, after + 2, end - after - 2);
        else
            g_string_append(all, value != NULL ? value : "$");
    }
    return g_string_free(g_string_append(all, text), FALSE);
}

static bool
is_one_line(const char *text)
{
    while (*text != '\0' && !g_ascii_iscntrl(*text))
        text++;
    return *text == '\0';
}

/* The caller owns the result, which is NULL if the value cannot be brought. */
static char *
clean_text(Cleaning *cleaning, const char *key, const char *typed)
{
    const Keys *keys = cleaning->keys;
    g_autofree char *text = expand(typed, cleaning->may_expand);
    if (strlen(text) > VALUE_SIZE_MAX)
        return NULL;
    if (is_key(key, keys->addresses))
        return is_one_line(g_strdelimit(text, "\t\n", ' ')) ? clean_addresses(text) : NULL;
    if (!is_one_line(text) || strchr(text, '$') != NULL || holds_secret(text))
        return NULL;
    if (is_key(key, keys->authorities))
        return cleaning->copy_certificates(text, cleaning->data);
    return is_key(key, keys->words) && (has_token(text) || values_name_sounds_secret(text))
               ? NULL
               : g_steal_pointer(&text);
}

static json_t *
lose(Cleaning *cleaning, const char *key)
{
    g_string_append_printf(cleaning->lost, " %s", key);
    cleaning->has_lost_route |= is_key(key, cleaning->keys->routes);
    if (!is_key(key, cleaning->keys->addresses))
        return NULL;
    cleaning->has_lost_address = true;
    return json_string(NOWHERE);
}

/* Words mean something only together: "--token", "x". */
static json_t *
clean_list(Cleaning *cleaning, const char *key, json_t *list)
{
    json_auto_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        json_array_append_new(kept, clean_value(cleaning, key, json_array_get(list, i)));
    bool is_broken =
        json_array_size(kept) < json_array_size(list) && is_key(key, cleaning->keys->words);
    return json_array_size(kept) > 0 && !is_broken ? g_steal_pointer(&kept) : NULL;
}

/* A name may be the user's own, as a scope's or a source's is. */
static bool
is_fit_name(const char *name)
{
    return strlen(name) <= VALUE_SIZE_MAX && is_one_line(name) &&
           strpbrk(name, "\"\\<>&") == NULL && strchr(name + (*name != '\0'), '@') == NULL &&
           !(strpbrk(name, G_CSET_DIGITS) != NULL && has_token(name));
}

/* What is below an unfit name is judged under a stand-in, to learn whether it would have mattered.
 */
static json_t *
clean_members(Cleaning *cleaning, const char *above, json_t *object)
{
    json_auto_t *kept = json_object();
    const char *name;
    json_t *member;
    json_object_foreach(object, name, member) {
        bool is_fit = is_fit_name(name);
        const char *stand_in = g_str_has_suffix(name, ":registry") ? "@...:registry" : "...";
        g_autofree char *step = g_strdelimit(g_strdup(is_fit ? name : stand_in), "/", '|');
        g_autofree char *key = g_strconcat(above, *above != '\0' ? "/" : "", step, NULL);
        json_auto_t *value = clean_value(cleaning, key, member);
        if (value != NULL && is_fit) {
            json_object_set(kept, name, value);
        } else if (value != NULL) {
            g_string_append_printf(cleaning->lost, " %s", key);
            cleaning->has_lost_route |= !is_key(key, cleaning->keys->words);
        }
    }
    return json_object_size(kept) > 0 ? g_steal_pointer(&kept) : NULL;
}

json_t *
clean_value(Cleaning *cleaning, const char *key, json_t *value)
{
    const Keys *keys = cleaning->keys;
    if (json_is_object(value))
        return clean_members(cleaning, key, value);
    if (json_is_array(value))
        return clean_list(cleaning, key, value);
    if (json_is_null(value) ||
        !(is_key(key, keys->addresses) || is_key(key, keys->routes) || is_key(key, keys->plain) ||
          is_key(key, keys->words) || is_key(key, keys->authorities)))
        return NULL;
    if (!json_is_string(value))
        return json_incref(value);

    g_autofree char *text = clean_text(cleaning, key, json_string_value(value));
    json_t *kept = json_string(text);
    return kept != NULL ? kept : lose(cleaning, key);
}

char *
clean_properties(const char *text)
{
    bool has_secret = false;
    g_autoptr(GString) kept = g_string_new("# slop has left out comments and secrets.\n");
    g_auto(GStrv) lines = g_regex_split_simple("(?<![\\\\\r])\r?\n", text, G_REGEX_RAW, 0);
    for (char **line = lines; *line != NULL; line++) {
        const char *start = g_strchug(*line);
        g_autofree char *name = g_strndup(start, strcspn(start, "=: \t"));
        bool is_secret = values_name_sounds_secret(name) || holds_secret(start);
        has_secret |= is_secret;
        if (strchr("#!", *start) == NULL)
            g_string_append_printf(kept, is_secret ? "%s=slop-masked\n" : "%s\n",
                                   is_secret ? name : start);
    }
    return has_secret ? g_strdup(kept->str) : NULL;
}

/* A login's key is its host, with "__" for a dot, or its address. */
#define BUNDLER_LOGIN                                                                              \
    "BUNDLE_(?!(MIRROR|BUILD|LOCAL)__|GEM__[A-Z]+\\W|WITH(OUT)?:|ONLY:)"                           \
    "(\\S*(__|://)|\\w+: +[^/:]+:[^/])"

char *
clean_bundler(const char *text)
{
    bool has_secret = false;
    g_autoptr(GString) kept = g_string_new("---\n# slop has left out comments and secrets.\n");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        const char *key = strstr(g_strchomp(*line), "BUNDLE_");
        const char *end = key != NULL && strchr(" #", **line) == NULL ? strstr(key, ": ") : NULL;
        bool is_secret = holds_secret(*line) || fits_regex(*line, BUNDLER_LOGIN);
        has_secret |= is_secret;
        if (end != NULL && !is_secret)
            g_string_append_printf(kept, "%s\n", *line);
        else if (end != NULL && memchr(key, '@', (size_t)(end - key)) == NULL)
            g_string_append_printf(kept, "%.*s: \"slop-masked\"\n", (int)(end - *line), *line);
    }
    return has_secret ? g_strdup(kept->str) : NULL;
}
