#include "jail/policy/git/tokens.h"

#include <string.h>

#include "jail/policy/git/inside.h"
#include "jail/policy/git/keys.h"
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

/* Whether git takes @value, which may be NULL, for a boolean. */
static bool
is_switch(const char *value)
{
    g_autofree char *lower = g_ascii_strdown(value != NULL ? value : "true", -1);
    return IS_ONE_OF(lower, "true", "false", "yes", "no", "on", "off", "0", "1");
}

/* A regular expression, as a scanner for secrets has them. */
static bool
is_pattern(const GitEntry *entry)
{
    static const char *const endings[] = {"pattern", "patterns", "regex", "regexp"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (g_str_has_suffix(entry->name, endings[i]))
            return entry->value != NULL;
    return git_entry_is(entry, "secrets", "allowed") && entry->value != NULL;
}

/* What stands for other text counts as a variable. AWS's manuals have keys that end in EXAMPLE. */
static bool
pattern_is_secret(const GitEntry *entry)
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
line_names_secret(const char *line)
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
line_holds_secret(const char *line)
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
    if (entry != NULL && entry->value != NULL && is_switch(entry->value))
        return NULL;
    if (entry != NULL && is_pattern(entry))
        return pattern_is_secret(entry)
                   ? g_strdup_printf("providers = " GIT_WITHHOLDER MARK "%u", number)
                   : NULL;

    g_autoptr(GString) shown = g_string_new(line);
    git_tokens_drop_logins(shown, true);
    if (line_names_secret(shown->str) || line_holds_secret(shown->str))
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

/* The Gate has the way to the proxy, and its login. */
static bool
is_for_logging_in(const GitEntry *entry)
{
    return IS_ONE_OF(entry->section, "credential", "sendemail", "imap") ||
           (IS_ONE_OF(entry->section, "http", "https", "remote") &&
            (g_str_has_prefix(entry->name, "proxy") ||
             IS_ONE_OF(entry->name, "extraheader", "sslcert", "cookiefile"))) ||
           git_entry_is(entry, "receive", "certnonceseed");
}

/* Whether the @key says how secrets are handled, or has such a word by chance. */
static bool
is_about_secrets(const char *key, const char *value)
{
    static const char pattern[] =
        "(bypass|tokeni[sz]er?|inurl|name|type|mode|method|format|scheme|level|policy|action|length|"
        "size|limit|timeout|file|path|dir|config|rules|scan(ner)?|check|tool|env|var(iable)?)s?$";
    return g_regex_match_simple(pattern, key, G_REGEX_RAW, 0) && !values_look_random(value);
}

static bool
has_secret_name(const GitEntry *entry)
{
    if (is_switch(entry->value) || git_key_is_in(git_preferences, entry) ||
        git_entry_is(entry, "secrets", "providers") ||
        git_entry_is(entry, "http", "pinnedpubkey") || git_entry_is(entry, "user", "signingkey") ||
        IS_ONE_OF(entry->section, "alias", "color", "diff", "difftool", "filter", "format", "gpg",
                  "hook", "merge", "mergetool", "pager", "pretty", "trailer"))
        return false;

    /* The names in those sections are the user's own words, and so are most subsections. */
    bool is_word = entry->subsection == NULL || strpbrk(entry->subsection, ":/") != NULL ||
                   IS_ONE_OF(entry->section, "branch", "remote", "submodule");
    g_autofree char *key =
        g_strjoin(".", entry->section, is_word ? "" : entry->subsection, entry->name, NULL);
    return values_name_sounds_secret(key) && !is_about_secrets(key, entry->value);
}

/* What nearly every user has is not worth compiling a search for. */
static bool
holds_secret(const GitEntry *entry, const GString *text)
{
    bool is_usual = git_key_is_in(git_preferences, entry) ||
                    g_str_has_prefix(text->str, "git-lfs ") || strpbrk(text->str, " \t\n.") == NULL;
    return is_usual && strpbrk(text->str, ":=>") == NULL
               ? rules_judge_content("", text->str, text->len) != NULL
               : values_hold_secret(text->str, text->len);
}

/* Returns whether @text is free of secrets then. What git matches addresses against keeps a user's
 * name, as the addresses in a repository's config do. */
static bool
drop_logins(const GitEntry *entry, char **text, bool keeps_names)
{
    if (*text == NULL)
        return true;
    GString *kept = g_string_new(*text);
    g_autoptr(GString) bare = g_string_new(*text);
    git_tokens_drop_logins(kept, keeps_names);
    git_tokens_drop_logins(bare, false);
    g_free(*text);
    *text = g_string_free(kept, FALSE);
    return !holds_secret(entry, bare);
}

static bool
replace(char **text, const char *with)
{
    g_free(*text);
    *text = g_strdup(with);
    return true;
}

bool
git_tokens_remove(GitEntry *entry)
{
    if (is_for_logging_in(entry))
        return false;

    /* git-secrets runs its providers whenever it reads its patterns. */
    if (is_pattern(entry) && entry->subsection == NULL)
        return !pattern_is_secret(entry) ||
               (replace(&entry->name, "providers") && replace(&entry->value, GIT_WITHHOLDER));
    if (has_secret_name(entry))
        return false;

    bool is_rewrite = g_str_equal(entry->section, "url");
    bool is_plain_key = drop_logins(entry, &entry->subsection, git_key_is_include(entry));
    bool is_plain_value = drop_logins(entry, &entry->value, is_rewrite);
    if (is_plain_value)
        return is_plain_key || ((is_rewrite || git_key_is_include(entry)) &&
                                replace(&entry->subsection, "slop-masked://"));
    if (is_plain_key && g_str_equal(entry->section, "alias"))
        return replace(&entry->value, "!" GIT_WITHHOLDER);
    return is_plain_key && git_key_is_in(git_commands, entry) &&
           replace(&entry->value, GIT_WITHHOLDER);
}
