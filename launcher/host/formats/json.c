/* JSON as agents read it: with comments and trailing commas. */
#include "launcher/host/formats/formats.h"

#include <string.h>

#define ESCAPE_LENGTH ((size_t)6)

/* Whether @text starts with \udXYZ, where X is one of @digits. */
static bool
is_escape_from(const char *text, const char *digits)
{
    return g_str_has_prefix(text, "\\u") && g_ascii_tolower(text[2]) == 'd' &&
           strspn(text + 3, digits) > 0 && g_ascii_isxdigit(text[4]) && g_ascii_isxdigit(text[5]);
}

/* Returns where the string that starts at @text ends. Half a surrogate pair and bad UTF-8, which
 * JavaScript reads and jansson does not, become question marks. */
static char *
clean_string(char *text)
{
    for (text++; *text != '\0' && *text != '"'; text++) {
        if (is_escape_from(text, "89abAB") && is_escape_from(text + ESCAPE_LENGTH, "cdefCDEF"))
            text += 2 * ESCAPE_LENGTH - 1;
        else if (is_escape_from(text, "89abcdefABCDEF") || g_str_has_prefix(text, "\\u0000") ||
                 !g_unichar_validate(g_utf8_get_char_validated(text, -1)))
            *text = '?';
        else if (*text == '\\' && text[1] != '\0')
            text++;
        else
            text = g_utf8_next_char(text) - 1;
    }
    return text + (*text == '"');
}

void
format_make_plain_json(char *text)
{
    for (char *comma = NULL; *text != '\0';) {
        size_t blank = strspn(text, " \t\r\n");
        if (g_str_has_prefix(text, "//"))
            blank = strcspn(text, "\r\n");
        else if (g_str_has_prefix(text, "/*") && strstr(text + 2, "*/") != NULL)
            blank = (size_t)(strstr(text + 2, "*/") + 2 - text);
        else if (g_str_has_prefix(text, "/*"))
            return;
        if (blank > 0) {
            text = (char *)memset(text, ' ', blank) + blank;
            continue;
        }

        if (comma != NULL && (*text == '}' || *text == ']'))
            *comma = ' ';
        comma = *text == ',' ? text : NULL;
        text = *text == '"' ? clean_string(text) : text + 1;
    }
}

static json_t *
parse(const char *text)
{
    g_autofree char *plain = g_strdup(text);
    format_make_plain_json(plain);
    json_error_t flaw = {0};
    json_auto_t *tree = *g_strchug(plain) != '\0' ? json_loads(plain, 0, &flaw) : json_object();
    if (tree == NULL && json_error_code(&flaw) == json_error_numeric_overflow)
        tree = json_loads(plain, JSON_DECODE_INT_AS_REAL, NULL);
    return json_is_object(tree) ? g_steal_pointer(&tree) : NULL;
}

static void
write_json(GString *text, json_t *tree)
{
    g_autofree char *json = json_dumps(tree, JSON_INDENT(2));
    g_string_append_printf(text, "%s\n", json);
}

const Format format_json = {parse, write_json};
