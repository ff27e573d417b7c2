#include "launcher/config/document.h"

#include <string.h>

#include "launcher/error.h"

#define SUGGESTION_DISTANCE_MAX 2
#define SUGGESTION_LENGTH_MAX 64

struct Document {
    const char *name;
    yaml_document_t yaml;
    const char *users_file; /* NULL if this is that file */
};

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_parser_t, yaml_parser_delete)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yaml_event_t, yaml_event_delete)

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
    } else if (g_strcmp0(parser->context, "while scanning for the next token") == 0) {
        fix = "Indent with spaces, not tabs, and put quotes around a value that starts with a sign";
    }
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s:%zu: %s. %s.", name, line,
                parser->problem != NULL ? parser->problem : "out of memory", fix);
    return false;
}

typedef struct {
    int depth;
    int anchors;
    int documents;
} Tally;

/* What limit @event breaks, or NULL. */
static const char *
tally_event(Tally *tally, const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_MAPPING_START_EVENT:
        tally->anchors += event->data.mapping_start.anchor != NULL;
        tally->depth++;
        break;
    case YAML_SEQUENCE_START_EVENT:
        tally->anchors += event->data.sequence_start.anchor != NULL;
        tally->depth++;
        break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        tally->depth--;
        break;
    case YAML_SCALAR_EVENT:
        tally->anchors += event->data.scalar.anchor != NULL;
        if (event->data.scalar.length == 0)
            return NULL; /* a "---" with nothing after it is harmless */
        break;
    case YAML_DOCUMENT_START_EVENT:
        tally->documents++;
        return NULL;
    default:
        return NULL;
    }
    if (tally->documents > 1)
        return "a second document would be ignored. Remove the \"---\" above";
    if (tally->depth > DOCUMENT_DEPTH_MAX)
        return "nested more than " G_STRINGIFY(DOCUMENT_DEPTH_MAX) " deep. Flatten it";
    if (tally->anchors > DOCUMENT_ANCHORS_MAX)
        return "more than " G_STRINGIFY(DOCUMENT_ANCHORS_MAX) " anchors. Write the values out";
    return NULL;
}

/* libyaml's loader takes quadratic time in depth and in anchors, so they are counted first. */
static bool
check_limits(const char *name, GBytes *text, GError **error)
{
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, text);

    for (Tally tally = {0};;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(name, &parser, text, error);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;

        const char *excess = tally_event(&tally, &event);
        if (excess != NULL) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s:%zu: %s.", name,
                        event.start_mark.line + 1, excess);
            return false;
        }
    }
}

Document *
document_parse(const char *name, GBytes *text, GError **error)
{
    if (!check_limits(name, text, error))
        return NULL;

    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, text);
    g_autofree Document *document = g_new0(Document, 1);
    document->name = name;
    if (!yaml_parser_load(&parser, &document->yaml)) {
        refuse_syntax(name, &parser, text, error);
        return NULL;
    }
    return g_steal_pointer(&document);
}

void
document_free(Document *document)
{
    yaml_document_delete(&document->yaml);
    g_free(document);
}

Node
document_root(Document *document)
{
    return (Node){document, yaml_document_get_root_node(&document->yaml), "the file"};
}

static Node
node_child(Node parent, int index)
{
    return (Node){parent.document, yaml_document_get_node(&parent.document->yaml, index),
                  parent.key};
}

bool
node_blame(Node node, GError **error)
{
    if (error != NULL && *error != NULL)
        (*error)->code = ERROR_FAILED; /* a bad file is no misuse of the command */
    g_prefix_error(error, "%s:%zu: ", node.document->name, node.node->start_mark.line + 1);
    return false;
}

static bool
node_is_unset(Node node)
{
    static const char *const spellings[] = {"", "~", "null", NULL};
    return node.node == NULL ||
           (node.node->type == YAML_SCALAR_NODE &&
            node.node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            g_strv_contains(spellings, (const char *)node.node->data.scalar.value));
}

static bool
node_expect(Node node, yaml_node_type_t type, const char *shape, GError **error)
{
    if (node.node->type == type)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%.100s must hold %s.", node.key, shape);
    return node_blame(node, error);
}

const char *
node_text(Node node, GError **error)
{
    if (!node_expect(node, YAML_SCALAR_NODE,
                     "one value; put quotes around one that starts with { or [", error))
        return NULL;

    const char *text = (const char *)node.node->data.scalar.value;
    if (strlen(text) != node.node->data.scalar.length) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%.100s holds a NUL. Remove it.",
                    node.key);
        node_blame(node, error);
        return NULL;
    }
    return text;
}

bool
node_is_scalar(Node node)
{
    return node.node->type == YAML_SCALAR_NODE;
}

bool
node_read_bool(Node node, bool *value, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    *value = g_ascii_strcasecmp(text, "true") == 0;
    if (*value || g_ascii_strcasecmp(text, "false") == 0)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%.100s must be true or false.", node.key);
    return node_blame(node, error);
}

bool
node_read_switch(Node node, Switch *value, GError **error)
{
    bool on = false;
    bool read = node_read_bool(node, &on, error);
    *value = on ? SWITCH_ON : SWITCH_OFF;
    return read;
}

bool
node_read_number(Node node, unsigned least, unsigned most, unsigned *value, GError **error)
{
    const char *text = node_text(node, error);
    guint64 number = 0;
    if (text == NULL)
        return false;
    if (!g_ascii_string_to_unsigned(text, 10, least, most, &number, NULL)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "%.100s must be a whole number from %u to %u.", node.key, least, most);
        return node_blame(node, error);
    }
    *value = (unsigned)number;
    return true;
}

bool
node_read_name(Node node, bool (*check)(const char *, GError **), char **name, GError **error)
{
    const char *text = node_text(node, error);
    if (text == NULL)
        return false;
    *name = g_strdup(text);
    return check(text, error) || node_blame(node, error);
}

bool
node_read_items(Node node, NodeReader *read, void *target, GError **error)
{
    if (!node_expect(node, YAML_SEQUENCE_NODE, "a list, such as [a, b]", error))
        return false;

    for (const yaml_node_item_t *item = node.node->data.sequence.items.start;
         item < node.node->data.sequence.items.top; item++)
        if (!read(node_child(node, *item), target, error))
            return false;
    return true;
}

typedef bool PairReader(Node key, Node value, const void *how, void *target, GError **error);

static bool
read_pairs(Node node, PairReader *read, const void *how, void *target, GError **error)
{
    if (node_is_unset(node))
        return true;
    if (!node_expect(node, YAML_MAPPING_NODE, "keys with values, such as \"key: value\"", error))
        return false;

    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (const yaml_node_pair_t *pair = node.node->data.mapping.pairs.start;
         pair < node.node->data.mapping.pairs.top; pair++) {
        Node key = node_child(node, pair->key);
        Node value = node_child(node, pair->value);
        value.key = node_text(key, error);
        if (value.key == NULL)
            return false;
        if (!g_hash_table_add(seen, (void *)value.key)) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                        "the key \"%.100s\" is given twice. Keep one.", value.key);
            return node_blame(key, error);
        }
        if (!read(key, value, how, target, error))
            return false;
    }
    return true;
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

static bool
refuse_key(Node key, const char *typed, const Field *fields, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Field *field = fields; field->key != NULL; field++) {
        if (edit_distance(typed, field->key) <= SUGGESTION_DISTANCE_MAX) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                        "unknown key \"%s\"; did you mean \"%s\"?", typed, field->key);
            return node_blame(key, error);
        }
        g_string_append_printf(known, "%s%s", field == fields ? "" : ", ", field->key);
    }
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "unknown key \"%.100s\" (known here: %s).",
                typed, known->str);
    return node_blame(key, error);
}

static bool
read_field(Node key, Node value, const void *fields, void *target, GError **error)
{
    for (const Field *field = fields; field->key != NULL; field++)
        if (g_str_equal(field->key, value.key))
            return node_is_unset(value) || field->read(value, target, error);
    return refuse_key(key, value.key, fields, error);
}

bool
node_read_fields(Node node, const Field *fields, void *target, GError **error)
{
    return read_pairs(node, read_field, fields, target, error);
}

static bool
read_entry(Node key, Node value, const void *field, void *target, GError **error)
{
    return ((const Field *)field)->read(value, target, error);
}

bool
node_read_entries(Node node, NodeReader *read, void *target, GError **error)
{
    return read_pairs(node, read_entry, &(Field){.read = read}, target, error);
}

void
document_mark_foreign(Document *document, const char *users_file)
{
    document->users_file = users_file;
}

bool
node_require_users_file(Node node, GError **error)
{
    if (node.document->users_file == NULL)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "%s is allowed in the user's file only. Move it to %s.", node.key,
                node.document->users_file);
    return node_blame(node, error);
}
