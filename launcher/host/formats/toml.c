/* TOML. It takes some texts that are not, and a date is a string. */
#include "launcher/host/formats/formats.h"

#include <string.h>

#define BARE G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-"

static void
skip_blanks(const char **at, bool across_lines)
{
    for (;;) {
        *at += strspn(*at, across_lines ? " \t\r\n" : " \t\r");
        if (**at != '#')
            return;
        *at += strcspn(*at, "\n");
    }
}

static bool
take(const char **at, const char *sign)
{
    skip_blanks(at, false);
    bool is_there = g_str_has_prefix(*at, sign);
    *at += is_there ? strlen(sign) : 0;
    return is_there;
}

/* @at is behind the backslash. */
static bool
take_escape(const char **at, GString *text)
{
    static const char letters[] = "btnfre\"\\", meanings[] = "\b\t\n\f\r\033\"\\";
    size_t digits = **at == 'u' ? 4 : **at == 'U' ? 8 : 0;
    if (g_ascii_isspace(**at)) {
        *at += strspn(*at, " \t\r\n");
    } else if (digits > 0 && strspn(*at + 1, G_CSET_DIGITS "abcdefABCDEF") >= digits) {
        g_autofree char *number = g_strndup(*at + 1, digits);
        g_string_append_unichar(text, (gunichar)g_ascii_strtoull(number, NULL, 16) & 0x1fffff);
        *at += 1 + digits;
    } else if (**at != '\0' && strchr(letters, **at) != NULL) {
        g_string_append_c(text, meanings[strchr(letters, *(*at)++) - letters]);
    } else {
        return false;
    }
    return true;
}

static char *
take_string(const char **at)
{
    char quote = **at;
    size_t quotes = (*at)[1] == quote && (*at)[2] == quote ? 3 : 1;
    const char *end = *at;
    *at += quotes;
    if (quotes == 3)
        *at += g_str_has_prefix(*at, "\r\n") ? 2 : **at == '\n';

    g_autoptr(GString) text = g_string_new(NULL);
    while (strncmp(*at, end, quotes) != 0 || (quotes == 3 && (*at)[3] == quote)) {
        char next = *(*at)++;
        if (next == '\0' || (next == '\n' && quotes == 1))
            return NULL;
        if (next != '\\' || quote == '\'')
            g_string_append_c(text, next);
        else if (!take_escape(at, text))
            return NULL;
    }
    *at += quotes;
    return g_strdup(text->str);
}

static char *
take_text(const char **at, const char *bare)
{
    skip_blanks(at, false);
    if (**at == '"' || **at == '\'')
        return take_string(at);
    size_t length = strspn(*at, bare);
    *at += length;
    return length > 0 ? g_strndup(*at - length, length) : NULL;
}

/* A list of tables stands for its last. */
static json_t *
enter(json_t *table, const char *key)
{
    json_t *member = format_member(table, key, json_object);
    return json_is_array(member) ? json_array_get(member, json_array_size(member) - 1) : member;
}

/* The last part of a dotted key, or NULL. Moves @table down to where that belongs. */
static char *
take_key(const char **at, json_t **table, int *depth)
{
    for (; ++*depth <= FORMAT_DEPTH_MAX;) {
        g_autofree char *key = take_text(at, BARE);
        if (key == NULL || !take(at, "."))
            return g_steal_pointer(&key);
        *table = enter(*table, key);
    }
    return NULL;
}

static json_t *take_value(const char **at, int depth);

static bool
take_pair(const char **at, json_t *table, int depth)
{
    g_autofree char *key = take_key(at, &table, &depth);
    return key != NULL && take(at, "=") && json_object_get(table, key) == NULL &&
           json_object_set_new(table, key, take_value(at, depth)) == 0;
}

static json_t *
take_members(const char **at, bool is_table, int depth)
{
    json_auto_t *all = is_table ? json_object() : json_array();
    for (bool may_go_on = depth < FORMAT_DEPTH_MAX;; may_go_on = take(at, ",")) {
        skip_blanks(at, true);
        if (take(at, is_table ? "}" : "]"))
            return g_steal_pointer(&all);
        if (!may_go_on || (is_table ? !take_pair(at, all, depth)
                                    : json_array_append_new(all, take_value(at, depth + 1)) < 0))
            return NULL;
        skip_blanks(at, true);
    }
}

static json_t *
take_value(const char **at, int depth)
{
    if (take(at, "{") || take(at, "["))
        return take_members(at, (*at)[-1] == '{', depth);

    bool is_bare = **at != '"' && **at != '\'';
    g_autofree char *text = take_text(at, BARE "+:. ");
    g_autoptr(GString) number = g_string_new(text != NULL ? text + (*text == '+') : NULL);
    g_string_replace(number, "_", "", 0);
    json_t *plain = is_bare ? json_loads(number->str, JSON_DECODE_ANY, NULL) : NULL;
    return plain != NULL ? plain : json_string(text);
}

static json_t *
take_header(const char **at, json_t *table, int *depth)
{
    bool is_list = take(at, "[");
    g_autofree char *key = take_key(at, &table, depth);
    if (key == NULL || !take(at, is_list ? "]]" : "]"))
        return NULL;
    if (is_list)
        json_array_append_new(format_member(table, key, json_array), json_object());
    return enter(table, key);
}

static json_t *
parse(const char *at)
{
    json_auto_t *tree = json_object();
    json_t *table = tree;
    int depth = 0;
    for (skip_blanks(&at, true); *at != '\0'; skip_blanks(&at, true)) {
        if (take(&at, "[")) {
            depth = 0;
            table = take_header(&at, tree, &depth);
        } else if (!take_pair(&at, table, depth)) {
            return NULL;
        }
        if (!json_is_object(table) || (!take(&at, "\n") && *at != '\0'))
            return NULL;
    }
    return g_steal_pointer(&tree);
}

static void write_value(GString *text, json_t *value);

static void
write_key(GString *text, const char *key)
{
    json_auto_t *string = json_string(key);
    if (*key != '\0' && key[strspn(key, BARE)] == '\0')
        g_string_append(text, key);
    else
        write_value(text, string);
}

static void
write_pair(GString *text, const char *key, json_t *value)
{
    write_key(text, key);
    write_value(g_string_append(text, " = "), value);
}

/* Strings, numbers and booleans are spelled as in JSON. */
static void
write_value(GString *text, json_t *value)
{
    if (json_is_object(value)) {
        const char *key, *before = "";
        json_t *member;
        g_string_append_c(text, '{');
        json_object_foreach(value, key, member) {
            write_pair(g_string_append(text, before), key, member);
            before = ", ";
        }
        g_string_append_c(text, '}');
    } else if (json_is_array(value)) {
        g_string_append_c(text, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            write_value(g_string_append(text, i > 0 ? ", " : ""), json_array_get(value, i));
        g_string_append_c(text, ']');
    } else {
        g_autofree char *spelled = json_dumps(value, JSON_ENCODE_ANY);
        g_string_append(text, spelled);
    }
}

/* Tables get headers, so that a program can add to them. */
static void
write_table(GString *text, json_t *table, const char *header)
{
    const char *key;
    json_t *value;
    json_object_foreach(table, key, value) {
        if (json_is_object(value))
            continue;
        write_pair(text, key, value);
        g_string_append_c(text, '\n');
    }
    json_object_foreach(table, key, value) {
        if (!json_is_object(value))
            continue;
        g_autoptr(GString) below = g_string_new(header);
        write_key(g_string_append(below, *header != '\0' ? "." : ""), key);
        g_string_append_printf(text, "\n[%s]\n", below->str);
        write_table(text, value, below->str);
    }
}

static void
write_toml(GString *text, json_t *tree)
{
    write_table(text, tree, "");
}

const Format format_toml = {parse, write_toml};
