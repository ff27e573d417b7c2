#include "launcher/config/document.h"

#include <string.h>

#define SUGGESTION_DISTANCE_MAX 2
#define SUGGESTION_LENGTH_MAX 64
#define NODE_SIZE 32 /* what a node counts for, besides its text */

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)

static void
parser_start(yaml_parser_t *parser, GBytes *text)
{
    size_t size = 0;
    const unsigned char *bytes = g_bytes_get_data(text, &size);
    if (!yaml_parser_initialize(parser))
        g_error("out of memory");
    yaml_parser_set_input_string(parser, size > 0 ? bytes : (const unsigned char *)"", size);
}

static bool
refuse_syntax(const char *name, const yaml_parser_t *parser, GBytes *text, GError **error)
{
    size_t line = parser->problem_mark.line + 1;
    const char *fix = "Correct the YAML there";
    if (parser->error == YAML_READER_ERROR) {
        const char *bytes = g_bytes_get_data(text, NULL);
        for (size_t i = 0; i < MIN(parser->problem_offset, g_bytes_get_size(text)); i++)
            line += bytes[i] == '\n';
        fix = "Save the file as plain text in UTF-8";
    } else if (g_strcmp0(parser->context, "while scanning an alias") == 0) {
        fix = "Put quotes around a value that starts with *";
    } else if (g_strcmp0(parser->problem, "found invalid Unicode character escape code") == 0) {
        fix = "Write the whole character there";
    } else if (g_strcmp0(parser->problem, "mapping values are not allowed in this context") == 0) {
        fix =
            "In this line and the one above, follow each \":\" with a plain space, and start comments with #";
    } else if (g_strcmp0(parser->context, "while scanning for the next token") == 0) {
        fix = "Indent with spaces, not tabs, and put quotes around a value that starts with a sign";
    }
    return fail_with(error, "%s:%zu: %s. %s.", name, line,
                     parser->problem != NULL ? parser->problem : "out of memory", fix);
}

/* libyaml's own loader takes quadratic time in depth and in anchors, and the readers copy what an
 * alias stands for each time. So the tree is built here, and those are counted on the way. */
typedef struct {
    const char *name;
    GBytes *text;
    yaml_parser_t *parser;
    Document *document;
    GHashTable *anchors; /* to their Elements */
    size_t aliased;
    int documents;
} Loader;

static void
element_free(void *data)
{
    Element *element = data;
    yaml_event_delete(&element->event);
    g_clear_pointer(&element->children, g_ptr_array_unref);
    g_free(element);
}

/* The document owns it. NULL with @error set. */
static Element *
load_event(Loader *loader, GError **error)
{
    Element *element = g_new(Element, 1);
    *element = (Element){0};
    if (!yaml_parser_parse(loader->parser, &element->event)) {
        g_free(element);
        refuse_syntax(loader->name, loader->parser, loader->text, error);
        return NULL;
    }
    element->end = element->event.end_mark;
    g_ptr_array_add(loader->document, element);
    return element;
}

static void *
refuse_excess(const Loader *loader, const Element *element, const char *excess, GError **error)
{
    return fail_null(error, "%s:%zu: %s.", loader->name, element->event.start_mark.line + 1,
                     excess);
}

static const Element *
follow_alias(Loader *loader, const Element *alias, GError **error)
{
    const Element *element = g_hash_table_lookup(loader->anchors, alias->event.data.alias.anchor);
    if (element == NULL)
        return refuse_excess(
            loader, alias,
            "no anchor above has this alias's name. Put quotes around a value that starts with *",
            error);
    if (element->size == 0)
        return refuse_excess(loader, alias, "this alias lies in what it stands for. Remove it",
                             error);
    if ((loader->aliased += element->size) > (size_t)DOCUMENT_ALIASED_MIB << 20)
        return refuse_excess(
            loader, alias,
            "the aliases stand for more than " G_STRINGIFY(
                DOCUMENT_ALIASED_MIB) " MiB. Use fewer, or shorten what they repeat",
            error);
    return element;
}

/* What limit the start of @element breaks, or NULL. */
static const char *
find_excess(Loader *loader, Element *element, int depth)
{
    const yaml_event_t *event = &element->event;
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    yaml_char_t *anchor = is_scalar ? event->data.scalar.anchor
                          : event->type == YAML_MAPPING_START_EVENT
                              ? event->data.mapping_start.anchor
                              : event->data.sequence_start.anchor;
    if (anchor != NULL && !g_hash_table_insert(loader->anchors, anchor, element))
        return "an anchor above has this name too. Rename one";
    if (anchor != NULL && g_hash_table_size(loader->anchors) > DOCUMENT_ANCHORS_MAX)
        return "more than " G_STRINGIFY(DOCUMENT_ANCHORS_MAX) " anchors. Write the values out";
    if (loader->documents > 1 && !(is_scalar && event->data.scalar.length == 0))
        return "a second document would be ignored. Remove the \"---\" above";
    if (!is_scalar && depth == DOCUMENT_DEPTH_MAX)
        return "nested more than " G_STRINGIFY(DOCUMENT_DEPTH_MAX) " deep. Flatten it";
    return NULL;
}

/* Loads the rest of @element, which lies in @depth others. Returns what it stands for, or NULL. */
static const Element *
load_element(Loader *loader, Element *element, int depth, GError **error)
{
    if (element->event.type == YAML_ALIAS_EVENT)
        return follow_alias(loader, element, error);
    const char *excess = find_excess(loader, element, depth);
    if (excess != NULL)
        return refuse_excess(loader, element, excess, error);
    if (element->event.type == YAML_SCALAR_EVENT) {
        element->size = NODE_SIZE + element->event.data.scalar.length;
        return element;
    }

    element->children = g_ptr_array_new();
    size_t size = NODE_SIZE;
    for (Element *next; (next = load_event(loader, error)) != NULL;) {
        if (next->event.type == YAML_MAPPING_END_EVENT ||
            next->event.type == YAML_SEQUENCE_END_EVENT) {
            element->end = next->end;
            element->size = size;
            return element;
        }
        const Element *child = load_element(loader, next, depth + 1, error);
        if (child == NULL)
            break;
        g_ptr_array_add(element->children, (void *)child);
        size += child->size;
    }
    return NULL;
}

/* Sets @top, which stays NULL in an empty file. A "---" with nothing after it is harmless. */
static Document *
load(const char *name, GBytes *text, const Element **top, GError **error)
{
    g_autoptr(Document) document = g_ptr_array_new_with_free_func(element_free);
    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, text);
    Loader loader = {name, text, &parser, document, anchors};
    *top = NULL;
    for (Element *next; (next = load_event(&loader, error)) != NULL;) {
        if (next->event.type == YAML_STREAM_END_EVENT)
            return g_steal_pointer(&document);
        if (next->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        loader.documents++;
        next = load_event(&loader, error);
        const Element *element = next != NULL ? load_element(&loader, next, 0, error) : NULL;
        if (element == NULL)
            break;
        *top = *top != NULL ? *top : element;
    }
    return NULL;
}

/* JSON writes a character beyond U+FFFF as a pair of escapes, such as \ud83d\ude00, which libyaml
 * refuses. The groups are the last three digits of each. An escaped backslash matches too, so that
 * it starts no escape. */
#define ESCAPE_PAIR "\\\\u[dD]([89abAB][[:xdigit:]]{2})\\\\u[dD]([c-fC-F][[:xdigit:]]{2})"

static gboolean
join_pair(const GMatchInfo *match, GString *joined, void *data)
{
    g_autofree char *high = g_match_info_fetch(match, 1), *low = g_match_info_fetch(match, 2);
    if (g_match_info_get_match_count(match) == 1)
        g_string_append(joined, "\\\\");
    else
        g_string_append_printf(joined, "\\U%08lx",
                               0x10000 + ((strtoul(high, NULL, 16) & 0x3ff) << 10) +
                                   (strtoul(low, NULL, 16) & 0x3ff));
    return FALSE;
}

/* Appends @text up to the character at @mark, of which @index have been passed. Returns the rest.
 */
static const char *
copy_up_to(GString *joined, const char *text, size_t *index, yaml_mark_t mark, const GRegex *pair)
{
    const char *end = text;
    for (; *index < mark.index && *end != '\0'; ++*index)
        end = g_utf8_find_next_char(end, NULL);
    g_autofree char *part =
        pair != NULL ? g_regex_replace_eval(pair, text, end - text, 0, 0, join_pair, NULL, NULL)
                     : g_strndup(text, (size_t)(end - text));
    g_string_append(joined, part);
    return end;
}

/* Respells each pair as one escape. Outside the double quotes of @document, a backslash is plain
 * text. */
static GBytes *
join_pairs(const char *text, const Document *document)
{
    g_autoptr(GRegex) pair = g_regex_new("\\\\\\\\|" ESCAPE_PAIR, G_REGEX_RAW, 0, NULL);
    GString *joined = g_string_new(NULL);
    text += g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    for (size_t i = 0, index = 0; i < document->len; i++) {
        const yaml_event_t *event = &((const Element *)document->pdata[i])->event;
        if (event->type != YAML_SCALAR_EVENT ||
            event->data.scalar.style != YAML_DOUBLE_QUOTED_SCALAR_STYLE)
            continue;
        text = copy_up_to(joined, text, &index, event->start_mark, NULL);
        text = copy_up_to(joined, text, &index, event->end_mark, pair);
    }
    return g_string_free_to_bytes(g_string_append(joined, text));
}

/* @text with harmless escapes for its pairs, so that libyaml finds the quotes; or NULL. */
static GBytes *
hide_pairs(const GString *text)
{
    if (strlen(text->str) != text->len || strstr(text->str, "\\u") == NULL)
        return NULL;
    g_autoptr(GRegex) pair = g_regex_new(ESCAPE_PAIR, G_REGEX_RAW, 0, NULL);
    char *hidden = g_regex_replace(pair, text->str, -1, 0, "\\\\ue\\1\\\\ue\\2", 0, NULL);
    return hidden != NULL ? g_bytes_new_take(hidden, text->len) : NULL;
}

Document *
document_parse(const ConfigFile *file, GBytes *text, Node *root, GError **error)
{
    g_autoptr(GString) typed =
        g_string_new_len(g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
    g_autoptr(GBytes) hidden = hide_pairs(typed);
    const Element *top;
    Document *document = load(file->name, hidden != NULL ? hidden : text, &top, error);
    if (document != NULL && hidden != NULL) {
        g_autoptr(GBytes) joined = join_pairs(typed->str, document);
        g_ptr_array_unref(document);
        document = load(file->name, joined, &top, error);
    }
    size_t line = document != NULL && top != NULL ? top->event.start_mark.line + 1 : 1;
    *root = (Node){file, top, "the file", line, line};
    return document;
}

/* libyaml counts characters, and no byte order mark. */
size_t
document_offset(const char *text, yaml_mark_t mark)
{
    const char *at = text + (g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0);
    for (size_t i = 0; i < mark.index && *at != '\0'; i++)
        at = g_utf8_find_next_char(at, NULL);
    return (size_t)(at - text);
}

Node
node_child(Node parent, unsigned index)
{
    Node child = parent;
    child.element = parent.element->children->pdata[index];
    child.line = MAX(parent.line, child.element->event.start_mark.line + 1);
    return child;
}

bool
node_blame(Node node, GError **error)
{
    if (error != NULL && *error != NULL)
        (*error)->code = ERROR_FAILED; /* a bad file is no misuse of the command */
    g_prefix_error(error, "%s:%zu: ", node.file->name, node.line);
    return false;
}

bool
node_fail(Node node, GError **error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(SLOP_ERROR, ERROR_FAILED, format, arguments));
    va_end(arguments);
    return node_blame(node, error);
}

bool
node_is_scalar(Node node)
{
    return node.element->event.type == YAML_SCALAR_EVENT;
}

bool
node_is_unset(Node node)
{
    static const char *const spellings[] = {"", "~", "null", NULL};
    return node.element == NULL ||
           (node_is_scalar(node) &&
            node.element->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            g_strv_contains(spellings, (const char *)node.element->event.data.scalar.value));
}

const char *
node_text(Node node, GError **error)
{
    const char *text =
        node_is_scalar(node) ? (const char *)node.element->event.data.scalar.value : NULL;
    if (text == NULL)
        node_refuse(node, error,
                    "must hold one value; put quotes around one that starts with { or [");
    else if (strlen(text) != node.element->event.data.scalar.length)
        node_refuse(node, error, "holds a NUL. Remove it");
    else
        return text;
    return NULL;
}

Node *
node_items(Node node, GError **error)
{
    if (node.element->event.type != YAML_SEQUENCE_START_EVENT) {
        node_refuse(node, error, "must hold a list, such as [a, b]");
        return NULL;
    }

    Node *items = g_new0(Node, node.element->children->len + 1);
    for (unsigned i = 0; i < node.element->children->len; i++)
        items[i] = node_child(node, i);
    return items;
}

/* Appends to @entries those whose keys are not @taken. A mapping's own keys win, then those of the
 * first that it merges. */
static bool
add_entries(Node node, GArray *entries, GHashTable *taken, GError **error)
{
    if (node_is_unset(node))
        return true;
    if (node.element->event.type != YAML_MAPPING_START_EVENT)
        return node_refuse(node, error, "must hold keys with values, such as \"key: value\"");

    Node merged = {0};
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < node.element->children->len; i += 2) {
        Node key = node_child(node, i);
        Node value = node_child(node, i + 1);
        value.line = MAX(value.line, key.line);
        value.key_line = key.line;
        value.key = node_text(key, error);
        if (value.key == NULL)
            return false;
        if (!g_hash_table_add(own, (void *)value.key))
            return node_fail(key, error, "the key \"%.100s\" is given twice. Keep one.", value.key);
        if (g_str_equal(value.key, "<<") &&
            key.element->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
            merged = value;
        else if (g_hash_table_add(taken, (void *)value.key))
            g_array_append_val(entries, value);
    }
    if (merged.element == NULL)
        return true;
    if (merged.element->event.type != YAML_SEQUENCE_START_EVENT)
        return add_entries(merged, entries, taken, error);

    g_autofree Node *mappings = node_items(merged, error);
    for (const Node *mapping = mappings; mapping->file != NULL; mapping++)
        if (!add_entries(*mapping, entries, taken, error))
            return false;
    return true;
}

Node *
node_entries(Node node, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *entries = g_array_new(TRUE, TRUE, sizeof(Node));
    return (Node *)g_array_free(entries, !add_entries(node, entries, taken, error));
}

/* Levenshtein's, without regard to case. @known is short. */
static size_t
edit_distance(const char *typed, const char *known)
{
    size_t length = MIN(strlen(known), SUGGESTION_LENGTH_MAX);
    size_t row[SUGGESTION_LENGTH_MAX + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;

    for (; *typed != '\0'; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*typed) != g_ascii_tolower(known[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

bool
node_refuse_key(Node node, const GPtrArray *known, GError **error)
{
    node.line = node.key_line;
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; i < known->len; i++) {
        const char *name = known->pdata[i];
        if (edit_distance(node.key, name) <= SUGGESTION_DISTANCE_MAX)
            return node_fail(node, error, "unknown key \"%s\"; did you mean \"%s\"?", node.key,
                             name);
        g_string_append_printf(list, "%s%s", i > 0 ? ", " : "", name);
    }
    return node_fail(node, error, "unknown key \"%.100s\" (known here: %s).", node.key, list->str);
}
