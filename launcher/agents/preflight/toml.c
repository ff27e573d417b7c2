#include "launcher/agents/preflight/toml.h"

#include <string.h>

void
toml_clear(Toml *toml)
{
    if (toml->text != NULL)
        g_string_free(toml->text, TRUE);
    g_free(toml->bare);
}

/* Where the first group of @pattern starts in the @length bytes of @text, or -1. */
static int
find(const char *pattern, const char *text, size_t length, int *end)
{
    g_autoptr(GRegex) regex = length > 0 ? g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL) : NULL;
    g_autoptr(GMatchInfo) match = NULL;
    int start = -1;
    if (regex != NULL && g_regex_match_full(regex, text, (gssize)length, 0, 0, &match, NULL))
        g_match_info_fetch_pos(match, 1, &start, end);
    return start;
}

bool
toml_parse(Toml *toml, const char *path, const char *text, GError **error)
{
    g_autoptr(GRegex) idle =
        g_regex_new("(?s)\"\"\".*?\"\"\"|'''.*?'''|(\"(?:\\\\.|[^\"\\\\\n])*+\"|'[^'\n]*')|#[^\n]*",
                    0, 0, NULL);
    *toml = (Toml){path, g_string_new(text), g_regex_replace(idle, text, -1, 0, "\\1", 0, error)};
    if (toml->bare == NULL)
        return false;
    int table = find("^([ \t]*\\[[^,=\n]*\\][ \t\r]*)$", toml->bare, strlen(toml->bare), NULL);
    toml->top_length = table >= 0 ? (size_t)table : strlen(toml->bare);
    return true;
}

char *
toml_get(const Toml *toml, const char *key)
{
    g_autofree char *plain = g_strdup_printf(
        "^[ \t]*[\"']?%s[\"']?[ \t]*(?|=[ \t]*(\\[[^\\]]*\\])|=[ \t]*[\"']?([^\"'\r\n]*)|\\.())",
        key);
    g_autofree char *table = g_strdup_printf("^[ \t]*(\\[+)[ \t]*[\"']?%s[\"']?[ \t]*[.\\]]", key);
    int end = 0;
    int start = find(plain, toml->bare, toml->top_length, &end);
    if (start >= 0)
        return g_strndup(toml->bare + start, (size_t)(end - start));
    return find(table, toml->bare, strlen(toml->bare), NULL) >= 0 ? g_strdup("") : NULL;
}

bool
toml_has(const Toml *toml, const char *key)
{
    g_autofree char *value = toml_get(toml, key);
    return value != NULL;
}

void
toml_offer(Toml *toml, const char *line)
{
    g_autofree char *key = g_strndup(line, strcspn(line, " ."));
    if (!toml_has(toml, key))
        g_string_prepend(g_string_prepend_c(toml->text, '\n'), line);
}

void
toml_insert(Toml *toml, const char *pattern, const char *text)
{
    int at = find(pattern, toml->text->str, toml->text->len, NULL);
    if (at >= 0)
        g_string_insert(toml->text, at, text);
}
