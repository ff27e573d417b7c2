/* Maven's settings.xml. An element is its text, or an object of its children. */
#include "launcher/host/formats/formats.h"

#include <string.h>

/* These are in lists. */
#define REPEATED "activeProfile mirror pluginGroup pluginRepository profile repository server"

typedef struct {
    json_t *open; /* an array: the document, and the elements that have not ended */
    GString *text;
} XmlReader;

static json_t *
innermost(const XmlReader *reader)
{
    return json_array_get(reader->open, json_array_size(reader->open) - 1);
}

static void
on_start(GMarkupParseContext *context, const char *name, const char **attributes,
         const char **values, void *data, GError **error)
{
    XmlReader *reader = data;
    json_array_append_new(reader->open, json_object());
    g_string_truncate(reader->text, 0);
    if (json_array_size(reader->open) > FORMAT_DEPTH_MAX)
        g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_PARSE, "too deep");
}

static void
on_end(GMarkupParseContext *context, const char *name, void *data, GError **error)
{
    XmlReader *reader = data;
    g_autofree char *text = g_strstrip(g_strdup(reader->text->str));
    json_t *element = json_object_size(innermost(reader)) == 0 && *text != '\0'
                          ? json_string(text)
                          : json_incref(innermost(reader));
    json_array_remove(reader->open, json_array_size(reader->open) - 1);
    g_string_truncate(reader->text, 0);
    if (is_among(name, REPEATED))
        json_array_append_new(format_member(innermost(reader), name, json_array), element);
    else
        json_object_set_new(innermost(reader), name, element);
}

static void
on_text(GMarkupParseContext *context, const char *text, size_t length, void *data, GError **error)
{
    g_string_append_len(((XmlReader *)data)->text, text, (gssize)length);
}

static json_t *
parse(const char *text)
{
    static const GMarkupParser parser = {on_start, on_end, on_text};
    json_auto_t *open = json_pack("[{}]");
    g_autoptr(GString) pending = g_string_new(NULL);
    XmlReader reader = {open, pending};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&parser, G_MARKUP_TREAT_CDATA_AS_TEXT, &reader, NULL);
    json_t *settings = g_markup_parse_context_parse(context, text, -1, NULL) &&
                               g_markup_parse_context_end_parse(context, NULL)
                           ? json_object_get(innermost(&reader), "settings")
                           : NULL;
    return json_is_object(settings) ? json_incref(settings) : NULL;
}

static void
write_element(GString *text, const char *name, json_t *value, int depth)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        write_element(text, name, json_array_get(value, i), depth);

    if (json_is_string(value)) {
        g_autofree char *escaped = g_markup_escape_text(json_string_value(value), -1);
        g_string_append_printf(text, "%*s<%s>%s</%s>\n", depth * 2, "", name, escaped, name);
    } else if (json_is_object(value)) {
        const char *key;
        json_t *member;
        g_string_append_printf(text, "%*s<%s>\n", depth * 2, "", name);
        json_object_foreach(value, key, member)
            write_element(text, key, member, depth + 1);
        g_string_append_printf(text, "%*s</%s>\n", depth * 2, "", name);
    }
}

static void
write_settings(GString *text, json_t *tree)
{
    write_element(text, "settings", tree, 0);
}

const Format format_maven = {parse, write_settings};
