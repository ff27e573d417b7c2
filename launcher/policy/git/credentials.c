#include "launcher/policy/git/credentials.h"

#include <string.h>

#include "jail/policy/git/keys.h"
#include "jail/policy/secret-rules.h"
#include "jail/policy/secret-values.h"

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
    if (git_tokens_is_switch(entry->value) || git_key_is_preference(entry) ||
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
    bool is_usual = git_key_is_preference(entry) || g_str_has_prefix(text->str, "git-lfs ") ||
                    strpbrk(text->str, " \t\n.") == NULL;
    return is_usual && strpbrk(text->str, ":=>") == NULL
               ? rules_judge_content("", text->str, text->len) != NULL
               : values_hold_secret(text->str, text->len);
}

/* Returns whether @text is free of secrets then. What git matches addresses against keeps a user's
 * name, as the addresses in a repository's config do. */
static bool
drop_logins(const GitEntry *entry, char **text, bool is_pattern)
{
    if (*text == NULL)
        return true;
    GString *kept = g_string_new(*text);
    g_autoptr(GString) bare = g_string_new(*text);
    git_tokens_drop_logins(kept, is_pattern);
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
git_credentials_remove(GitEntry *entry)
{
    if (is_for_logging_in(entry))
        return false;

    /* git-secrets runs its providers whenever it reads its patterns. */
    if (git_tokens_is_pattern(entry) && entry->subsection == NULL)
        return !git_tokens_pattern_is_secret(entry) ||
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
    return is_plain_key && git_key_is_command(entry) && replace(&entry->value, GIT_WITHHOLDER);
}
