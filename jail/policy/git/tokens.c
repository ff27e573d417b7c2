#include "jail/policy/git/tokens.h"

#include <string.h>

#include "jail/policy/secret-rules.h"
#include "jail/policy/secret-values.h"

#define MARK " # slop-masked "
#define USER_NAME_MAX 19 /* a longer one in a web address is taken for a token */

/* The length of the first line, with those that it is continued on, and without its end. */
static size_t
line_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    while (text[length] == '\n' &&
           (g_strrstr_len(text + length - MIN(length, 2), 3, "\\\n") != NULL ||
            (length >= 2 && strncmp(text + length - 2, "\\\r", 2) == 0)))
        length += 1 + strcspn(text + length + 1, "\n");
    return length;
}

void
git_tokens_drop_logins(GString *line, bool keeps_names)
{
    for (char *at = line->str; (at = strstr(at, "://")) != NULL;) {
        bool is_web = at > line->str && (at[-1] == 'p' || at[-1] == 's');
        at += strlen("://");
        const char *end = memrchr(at, '@', strcspn(at, "/ \t"));
        size_t length = end != NULL ? (size_t)(end - at) : 0;
        if (memchr(at, ':', length) != NULL ||
            (is_web && length > (keeps_names ? USER_NAME_MAX : 0)))
            g_string_erase(line, at - line->str, (gssize)length + 1);
    }
}

bool
git_tokens_is_switch(const char *value)
{
    static const char *const switches[] = {"true", "false", "yes", "no", "on",
                                           "off",  "0",     "1",   NULL};
    g_autofree char *lower = g_ascii_strdown(value != NULL ? value : "true", -1);
    return g_strv_contains(switches, lower);
}

bool
git_tokens_is_pattern(const GitEntry *entry)
{
    static const char *const endings[] = {"pattern", "patterns", "regex", "regexp"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(entry->name, endings[i]))
            return entry->value != NULL;
    return git_entry_is(entry, "secrets", "allowed") && entry->value != NULL;
}

/* What stands for other text counts as a variable. AWS's manuals have keys that end in EXAMPLE. */
bool
git_tokens_pattern_is_secret(const GitEntry *entry)
{
    const char *pattern = entry->value;
    if (g_regex_match_simple("^[\\w/+]*EXAMPLE(KEY)?$", pattern, G_REGEX_RAW, 0))
        return false;
    g_autoptr(GRegex) wild =
        g_regex_new("\\[[^]]{0,200}\\]|\\\\[sSwWd]|[. ][*+?{]|[(]", G_REGEX_RAW, 0, NULL);
    g_autofree char *rest = g_regex_replace_literal(wild, pattern, -1, 0, " $ ", 0, NULL);
    return rest == NULL || values_hold_secret(rest, strlen(rest)) ||
           (g_str_equal(entry->name, "patterns") && values_look_random(rest));
}

/* A credential helper is often a line of shell that prints "password=". */
static bool
names_a_secret(const char *line)
{
    static const char *const words[] = {"extraheader", "password", "pass",   "token",
                                        "secret",      "apikey",   "api-key"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        for (const char *at = line; (at = strcasestr(at, words[i])) != NULL;) {
            bool is_other = (at - line >= 3 && g_ascii_strncasecmp(at - 3, "askpass", 7) == 0) ||
                            (at - line >= 2 && g_ascii_strncasecmp(at - 2, "bypass", 6) == 0);
            at += strlen(words[i]);
            if (at[strspn(at, " \t")] == '=' && !is_other)
                return true;
        }
    }
    return false;
}

/* Most lines have one word for a value, and are not worth the search. */
static bool
holds_a_secret(const char *line)
{
    g_autoptr(GString) rest = g_string_new(line);
    git_tokens_drop_logins(rest, false);
    const char *value = rest->str + strcspn(rest->str, "=");
    return strpbrk(value + strspn(value, "= \t"), " \t?=") != NULL
               ? values_hold_secret(rest->str, rest->len)
               : rules_judge_content("config", rest->str, rest->len) != NULL;
}

/* The one entry of a @line that has no heading and no comment, as if git-secrets had it; or NULL.
 */
static GPtrArray *
parse_alone(const char *line)
{
    g_autofree char *text = g_strconcat("[secrets]\n", line, "\n", NULL);
    g_autoptr(GPtrArray) entries = git_config_parse(text, strlen(text));
    const GitEntry *entry = entries != NULL && entries->len == 1 ? entries->pdata[0] : NULL;
    return entry != NULL && entry->heading_start == 0 && strpbrk(text + entry->end, "#;") == NULL
               ? g_steal_pointer(&entries)
               : NULL;
}

/* What the Jail sees in place of the secret @line with this @number; NULL if it is none. */
static char *
hide_line(const char *line, unsigned number)
{
    g_autoptr(GPtrArray) entries = parse_alone(line);
    const GitEntry *entry = entries != NULL ? entries->pdata[0] : NULL;
    if (entry != NULL && entry->value != NULL && git_tokens_is_switch(entry->value))
        return NULL;
    if (entry != NULL && git_tokens_is_pattern(entry))
        return git_tokens_pattern_is_secret(entry)
                   ? g_strdup_printf("providers = " GIT_WITHHOLDER MARK "%u", number)
                   : NULL;

    g_autoptr(GString) shown = g_string_new(line);
    git_tokens_drop_logins(shown, true);
    if (names_a_secret(shown->str) || holds_a_secret(shown->str))
        g_string_assign(shown, line[strspn(line, " \t")] == '[' ? "[slop-masked]" : "");
    else if (shown->len == strlen(line))
        return NULL;
    return g_strdup_printf("%s" MARK "%u", g_strchomp(shown->str), number);
}

/* Adds each line that is hidden to @originals, if that is given, under what stands for it. */
static GString *
hide(const GString *real, GHashTable *originals)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    unsigned count = 0;
    for (const char *at = real->str; *at != '\0'; at += *at == '\n') {
        g_autofree char *line = g_strndup(at, line_length(at));
        g_autofree char *hidden = hide_line(line, count + 1);
        at += strlen(line);
        count += hidden != NULL;
        g_string_append_c(g_string_append(shown, hidden != NULL ? hidden : line), '\n');
        if (hidden != NULL && originals != NULL)
            g_hash_table_insert(originals, g_steal_pointer(&hidden), g_steal_pointer(&line));
    }
    return count > 0 ? g_steal_pointer(&shown) : NULL;
}

GString *
git_tokens_hide(const GString *real)
{
    return hide(real, NULL);
}

/* Otherwise a line that ends in a backslash could take a secret into the user's name. */
static bool
stands_alone(const GString *before)
{
    g_autofree char *probe = g_strconcat(before->str, "[probe]\nprobe\n", NULL);
    g_autoptr(GPtrArray) entries = git_config_parse(probe, strlen(probe));
    return entries != NULL && entries->len > 0 &&
           git_entry_is(entries->pdata[entries->len - 1], "probe", "probe");
}

GString *
git_tokens_restore(const GString *changed, const GString *real)
{
    g_autoptr(GHashTable) originals =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    G_GNUC_UNUSED g_autoptr(GString) shown = hide(real, originals);
    g_autoptr(GString) merged = g_string_new(NULL);
    for (const char *at = changed->str; *at != '\0'; at += *at == '\n') {
        g_autofree char *line = g_strndup(at, line_length(at));
        const char *original = g_hash_table_lookup(originals, line);
        if (original != NULL && !stands_alone(merged))
            return NULL;
        at += strlen(line);
        g_string_append_c(g_string_append(merged, original != NULL ? original : line), '\n');
        g_hash_table_remove(originals, line);
    }
    return g_steal_pointer(&merged);
}
