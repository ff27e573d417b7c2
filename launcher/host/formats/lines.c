/* The formats that have a setting to a line. */
#include "launcher/host/formats/formats.h"

#include <string.h>

/* Cuts @text where its value ends, and returns where that starts. Sets @rest, if that is given. */
static char *
take_word(char *text, const char *ends, char **rest)
{
    text = g_strchug(text);
    char *quote = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    char *end = quote != NULL ? quote : text + strcspn(text, ends);
    if (rest != NULL)
        *rest = end + (*end != '\0');
    *end = '\0';
    return quote != NULL ? text + 1 : g_strchomp(text);
}

static json_t *
parse_npmrc(const char *text)
{
    json_t *tree = json_object();
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line != NULL && *g_strstrip(*line) != '['; line++) {
        if (strchr(";#", **line) != NULL)
            continue;
        char *sign = strchr(*line, '=');
        json_t *value = json_string(sign != NULL ? take_word(sign + 1, ";#", NULL) : "true");
        const char *key = take_word(*line, "=", NULL);
        if (g_str_has_suffix(key, "[]"))
            json_array_append_new(format_member(tree, key, json_array), value);
        else
            json_object_set_new(tree, key, value);
    }
    return tree;
}

static json_t *
parse_go(const char *text)
{
    json_t *tree = json_object();
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) parts = g_strsplit(g_strchomp(*line), "=", 2);
        if (g_strv_length(parts) == 2)
            json_object_set_new(tree, parts[0], json_string(parts[1]));
    }
    return tree;
}

static json_t *
parse_yarnrc(const char *text)
{
    json_t *tree = json_object();
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        char *rest = NULL;
        const char *key = take_word(*line, " \t:", &rest);
        const char *value = take_word(rest + (*rest == ':'), " \t", NULL);
        if (*key != '#' && *key != '\0')
            json_object_set_new(tree, key,
                                g_str_equal(value, "true")    ? json_true()
                                : g_str_equal(value, "false") ? json_false()
                                                              : json_string(value));
    }
    return tree;
}

static json_t *
parse_pip(const char *text)
{
    json_auto_t *tree = json_object();
    json_t *section = NULL, *value = NULL;
    size_t key_indent = 0;
    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        size_t indent = strspn(*line, " \t");
        char *start = g_strstrip(*line), *rest = NULL;
        if (strchr(";#", *start) != NULL)
            continue;

        if (value != NULL && indent > key_indent) {
            /* To pip, a value's lines are words like any others. */
            g_autofree char *words = g_strconcat(json_string_value(value), " ", start, NULL);
            json_string_set(value, g_strchug(words));
        } else if (*start == '[') {
            section = format_member(tree, take_word(start + 1, "]", NULL), json_object);
            value = NULL;
        } else if (section != NULL && strpbrk(start, "=:") != NULL) {
            g_autofree char *key = g_ascii_strdown(take_word(start, "=:", &rest), -1);
            json_object_set_new(section, g_strdelimit(key, "_", '-') + strspn(key, "-"),
                                json_string(g_strstrip(rest)));
            value = json_object_get(section, key + strspn(key, "-"));
            key_indent = indent;
        } else {
            return NULL;
        }
    }
    return g_steal_pointer(&tree);
}

static void
write_pairs(GString *text, const char *key, json_t *value, bool quotes)
{
    const char *name;
    json_t *member;
    if (json_is_object(value) && key != NULL)
        g_string_append_printf(text, "[%s]\n", key);
    json_object_foreach(value, name, member)
        write_pairs(text, name, member, quotes);
    for (size_t i = 0; i < json_array_size(value); i++)
        write_pairs(text, key, json_array_get(value, i), quotes);

    if (quotes && !json_is_object(value)) {
        g_autofree char *quoted = json_dumps(value, JSON_ENCODE_ANY);
        g_string_append_printf(text, "\"%s\" %s\n", key, quoted);
    } else if (json_is_string(value)) {
        g_string_append_printf(text, "%s=%s\n", key, json_string_value(value));
    }
}

static void
write_ini(GString *text, json_t *tree)
{
    write_pairs(text, NULL, tree, false);
}

static void
write_yarnrc(GString *text, json_t *tree)
{
    write_pairs(text, NULL, tree, true);
}

const Format format_npmrc = {parse_npmrc, write_ini};
const Format format_go = {parse_go, write_ini};
const Format format_yarnrc = {parse_yarnrc, write_yarnrc};
const Format format_pip = {parse_pip, write_ini};
