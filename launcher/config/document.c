#include "launcher/config/document.h"

#include <string.h>

#include "launcher/host/error.h"

#define SUGGESTION_DISTANCE_MAX 2
#define SUGGESTION_LENGTH_MAX 64
#define PAIR_LENGTH 12 /* of \ud83d\ude00 */
#define NODE_SIZE 32   /* what a node counts for, besides its text */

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
    } else if (g_strcmp0(parser->problem, "found invalid Unicode character escape code") == 0) {
        fix = "Write the whole character there";
    } else if (g_strcmp0(parser->problem, "mapping values are not allowed in this context") == 0) {
        fix =
            "In this line and the one above, follow each \":\" with a plain space, and start comments with #";
    } else if (g_strcmp0(parser->context, "while scanning for the next token") == 0) {
        fix = "Indent with spaces, not tabs, and put quotes around a value that starts with a sign";
    }
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s:%zu: %s. %s.", name, line,
                parser->problem != NULL ? parser->problem : "out of memory", fix);
    return false;
}

typedef struct {
    int documents;
    int depth;
    struct {
        size_t start;
        size_t *size;
    } open[DOCUMENT_DEPTH_MAX + 1]; /* the mappings and lists that have yet to end */
    GHashTable *anchors;            /* the size of each, which is 0 until it has ended */
    size_t size;                    /* so far, with the aliases written out */
    size_t aliased;
} Tally;

static const char *
tally_alias(Tally *tally, const yaml_char_t *anchor)
{
    const size_t *size = g_hash_table_lookup(tally->anchors, anchor);
    if (size == NULL)
        return "no anchor above has this alias's name. Put quotes around a value that starts with *";
    if (*size == 0)
        return "this alias lies in what it stands for. Remove it";
    tally->size += *size;
    tally->aliased += *size;
    return tally->aliased <= (size_t)DOCUMENT_ALIASED_MIB << 20
               ? NULL
               : "the aliases stand for more than " G_STRINGIFY(
                     DOCUMENT_ALIASED_MIB) " MiB. Use fewer, or shorten what they repeat";
}

static const char *
tally_start(Tally *tally, const yaml_char_t *anchor)
{
    size_t *size = anchor != NULL ? g_new0(size_t, 1) : NULL;
    if (anchor != NULL &&
        !g_hash_table_insert(tally->anchors, g_strdup((const char *)anchor), size))
        return "an anchor above has this name too. Rename one";
    if (g_hash_table_size(tally->anchors) > DOCUMENT_ANCHORS_MAX)
        return "more than " G_STRINGIFY(DOCUMENT_ANCHORS_MAX) " anchors. Write the values out";
    tally->open[tally->depth].start = tally->size;
    tally->open[tally->depth++].size = size;
    return NULL;
}

static void
tally_end(Tally *tally, size_t length)
{
    tally->size += NODE_SIZE + length;
    if (tally->depth > 0 && tally->open[--tally->depth].size != NULL)
        *tally->open[tally->depth].size = tally->size - tally->open[tally->depth].start;
}

/* What limit @event breaks, or NULL. */
static const char *
tally_event(Tally *tally, const yaml_event_t *event)
{
    const char *excess = NULL;
    switch (event->type) {
    case YAML_MAPPING_START_EVENT:
        excess = tally_start(tally, event->data.mapping_start.anchor);
        break;
    case YAML_SEQUENCE_START_EVENT:
        excess = tally_start(tally, event->data.sequence_start.anchor);
        break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        tally_end(tally, 0);
        break;
    case YAML_SCALAR_EVENT:
        if ((excess = tally_start(tally, event->data.scalar.anchor)) == NULL)
            tally_end(tally, event->data.scalar.length);
        if (event->data.scalar.length == 0)
            return excess; /* a "---" with nothing after it is harmless */
        break;
    case YAML_ALIAS_EVENT:
        return tally_alias(tally, event->data.alias.anchor);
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
    return excess;
}

/* libyaml's loader takes quadratic time in depth and in anchors, and the readers copy what an alias
 * stands for each time, so these are counted first. Adds to @quoted where each scalar in double
 * quotes starts and ends, in characters. */
static bool
survey(const char *name, GBytes *text, GArray *quoted, GError **error)
{
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, text);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (Tally tally = {.anchors = anchors};;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(name, &parser, text, error);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (event.type == YAML_SCALAR_EVENT &&
            event.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE)
            g_array_append_vals(quoted, ((size_t[]){event.start_mark.index, event.end_mark.index}),
                                2);

        const char *excess = tally_event(&tally, &event);
        if (excess != NULL) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "%s:%zu: %s.", name,
                        event.start_mark.line + 1, excess);
            return false;
        }
    }
}

/* The ten bits in the escape at @text, if it is of a surrogate from @first on; or -1. */
static int
read_surrogate(const char *text, int first)
{
    int unit = g_str_has_prefix(text, "\\u") ? 0 : -1;
    for (int i = 2; i < 6 && unit >= 0; i++)
        unit = g_ascii_isxdigit(text[i]) ? unit * 16 + g_ascii_xdigit_value(text[i]) : -1;
    return unit >= first && unit < first + 0x400 ? unit - first : -1;
}

/* The character that a pair of escapes at @text stands for, or 0. */
static gunichar
read_pair(const char *text)
{
    int high = read_surrogate(text, 0xd800);
    int low = high >= 0 ? read_surrogate(text + PAIR_LENGTH / 2, 0xdc00) : -1;
    return low >= 0 ? (gunichar)(0x10000 + (high << 10) + low) : 0;
}

/* JSON writes a character beyond U+FFFF as a pair of escapes, which libyaml refuses. This gives it
 * harmless ones in their place, from which to learn where the quotes are; or NULL if there are
 * none.
 */
static GBytes *
hide_pairs(const GString *text)
{
    g_autofree char *copy = NULL;
    for (const char *at = text->str; (at = strchr(at, '\\')) != NULL; at++) {
        if (read_pair(at) == 0)
            continue;
        copy = copy != NULL ? copy : g_memdup2(text->str, text->len);
        copy[at - text->str + 2] = copy[at - text->str + PAIR_LENGTH / 2 + 2] = 'e';
    }
    return copy != NULL ? g_bytes_new_take(g_steal_pointer(&copy), text->len) : NULL;
}

/* And this respells those in double quotes, where alone they are escapes. */
static GBytes *
join_pairs(const GString *text, const GArray *quoted)
{
    GString *joined = g_string_new(NULL);
    const char *at = text->str + (g_str_has_prefix(text->str, "\uFEFF") ? strlen("\uFEFF") : 0);
    bool is_escaped = false;
    for (size_t index = 0, quotes = 0; *at != '\0';) {
        while (quotes < quoted->len && g_array_index(quoted, size_t, quotes) <= index)
            quotes++;
        gunichar letter = quotes % 2 == 1 && !is_escaped ? read_pair(at) : 0;
        is_escaped = letter == 0 && *at == '\\' && !is_escaped;
        if (letter != 0)
            g_string_append_printf(joined, "\\U%08x", letter);
        else
            g_string_append_c(joined, *at);
        index += letter != 0 ? PAIR_LENGTH : (*at & 0xc0) != 0x80;
        at += letter != 0 ? PAIR_LENGTH : 1;
    }
    return g_string_free_to_bytes(joined);
}

Document *
document_parse(const char *name, GBytes *text, GError **error)
{
    g_autoptr(GString) typed =
        g_string_new_len(g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
    g_autoptr(GBytes) hidden = strlen(typed->str) == typed->len ? hide_pairs(typed) : NULL;
    g_autoptr(GArray) quoted = g_array_new(FALSE, FALSE, sizeof(size_t));
    if (!survey(name, hidden != NULL ? hidden : text, quoted, error))
        return NULL;

    g_autoptr(GBytes) joined = hidden != NULL ? join_pairs(typed, quoted) : g_bytes_ref(text);
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, joined);
    g_autofree Document *document = g_new0(Document, 1);
    document->name = name;
    if (!yaml_parser_load(&parser, &document->yaml)) {
        refuse_syntax(name, &parser, joined, error);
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
    yaml_node_t *root = yaml_document_get_root_node(&document->yaml);
    return (Node){document, root, "the file", root != NULL ? root->start_mark.line + 1 : 1};
}

static Node
node_child(Node parent, int index)
{
    yaml_node_t *child = yaml_document_get_node(&parent.document->yaml, index);
    return (Node){parent.document, child, parent.key, MAX(parent.line, child->start_mark.line + 1)};
}

bool
node_blame(Node node, GError **error)
{
    if (error != NULL && *error != NULL)
        (*error)->code = ERROR_FAILED; /* a bad file is no misuse of the command */
    g_prefix_error(error, "%s:%zu: ", node.document->name, node.line);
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

typedef struct {
    PairReader *read;
    const void *how;
    void *target;
    GHashTable *taken; /* the keys that have been read */
} Mapping;

static bool read_mapping(Node node, void *mapping, GError **error);

/* A mapping's own keys win, then those of the first that it merges. */
static bool
read_merged(Node node, Mapping *mapping, GError **error)
{
    return node.node->type == YAML_SEQUENCE_NODE
               ? node_read_items(node, read_mapping, mapping, error)
               : read_mapping(node, mapping, error);
}

static bool
read_mapping(Node node, void *data, GError **error)
{
    Mapping *mapping = data;
    if (node_is_unset(node))
        return true;
    if (!node_expect(node, YAML_MAPPING_NODE, "keys with values, such as \"key: value\"", error))
        return false;

    Node merged = {0};
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    for (const yaml_node_pair_t *pair = node.node->data.mapping.pairs.start;
         pair < node.node->data.mapping.pairs.top; pair++) {
        Node key = node_child(node, pair->key);
        Node value = node_child(node, pair->value);
        value.line = MAX(key.line, value.line);
        value.key = node_text(key, error);
        if (value.key == NULL)
            return false;
        if (!g_hash_table_add(own, (void *)value.key)) {
            g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                        "the key \"%.100s\" is given twice. Keep one.", value.key);
            return node_blame(key, error);
        }
        if (g_str_equal(value.key, "<<") && key.node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
            merged = value;
        else if (g_hash_table_add(mapping->taken, (void *)value.key) &&
                 !mapping->read(key, value, mapping->how, mapping->target, error))
            return false;
    }
    return merged.node == NULL || read_merged(merged, mapping, error);
}

static bool
read_pairs(Node node, PairReader *read, const void *how, void *target, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    return read_mapping(node, &(Mapping){read, how, target, taken}, error);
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
