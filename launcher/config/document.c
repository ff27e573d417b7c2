#include "launcher/config/document.h"

#include <string.h>

#define SUGGESTION_DISTANCE_MAX 2
#define SUGGESTION_LENGTH_MAX 64
#define NODE_SIZE 32 /* what a node counts for, besides its text */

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
    return fail_with(error, "%s:%zu: %s. %s.", name, line,
                     parser->problem != NULL ? parser->problem : "out of memory", fix);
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
} Budget;

static const char *
budget_alias(Budget *budget, const yaml_char_t *anchor)
{
    const size_t *size = g_hash_table_lookup(budget->anchors, anchor);
    if (size == NULL)
        return "no anchor above has this alias's name. Put quotes around a value that starts with *";
    if (*size == 0)
        return "this alias lies in what it stands for. Remove it";
    budget->size += *size;
    budget->aliased += *size;
    return budget->aliased <= (size_t)DOCUMENT_ALIASED_MIB << 20
               ? NULL
               : "the aliases stand for more than " G_STRINGIFY(
                     DOCUMENT_ALIASED_MIB) " MiB. Use fewer, or shorten what they repeat";
}

static const char *
budget_start(Budget *budget, const yaml_char_t *anchor)
{
    size_t *size = anchor != NULL ? g_new0(size_t, 1) : NULL;
    if (anchor != NULL &&
        !g_hash_table_insert(budget->anchors, g_strdup((const char *)anchor), size))
        return "an anchor above has this name too. Rename one";
    if (g_hash_table_size(budget->anchors) > DOCUMENT_ANCHORS_MAX)
        return "more than " G_STRINGIFY(DOCUMENT_ANCHORS_MAX) " anchors. Write the values out";
    budget->open[budget->depth].start = budget->size;
    budget->open[budget->depth++].size = size;
    return NULL;
}

static void
budget_end(Budget *budget, size_t length)
{
    budget->size += NODE_SIZE + length;
    if (budget->depth > 0 && budget->open[--budget->depth].size != NULL)
        *budget->open[budget->depth].size = budget->size - budget->open[budget->depth].start;
}

/* What limit @event breaks, or NULL. */
static const char *
budget_event(Budget *budget, const yaml_event_t *event)
{
    const char *excess = NULL;
    switch (event->type) {
    case YAML_MAPPING_START_EVENT:
        excess = budget_start(budget, event->data.mapping_start.anchor);
        break;
    case YAML_SEQUENCE_START_EVENT:
        excess = budget_start(budget, event->data.sequence_start.anchor);
        break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        budget_end(budget, 0);
        break;
    case YAML_SCALAR_EVENT:
        if ((excess = budget_start(budget, event->data.scalar.anchor)) == NULL)
            budget_end(budget, event->data.scalar.length);
        if (event->data.scalar.length == 0)
            return excess; /* a "---" with nothing after it is harmless */
        break;
    case YAML_ALIAS_EVENT:
        return budget_alias(budget, event->data.alias.anchor);
    case YAML_DOCUMENT_START_EVENT:
        budget->documents++;
        return NULL;
    default:
        return NULL;
    }
    if (budget->documents > 1)
        return "a second document would be ignored. Remove the \"---\" above";
    if (budget->depth > DOCUMENT_DEPTH_MAX)
        return "nested more than " G_STRINGIFY(DOCUMENT_DEPTH_MAX) " deep. Flatten it";
    return excess;
}

/* libyaml's loader takes quadratic time in depth and in anchors, and the readers copy what an alias
 * stands for each time, so these are counted first. Adds to @quoted where each scalar in double
 * quotes starts and ends, in characters. */
static bool
check_limits(const char *name, GBytes *text, GArray *quoted, GError **error)
{
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, text);
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    for (Budget budget = {.anchors = anchors};;) {
        g_auto(yaml_event_t) event = {0};
        if (!yaml_parser_parse(&parser, &event))
            return refuse_syntax(name, &parser, text, error);
        if (event.type == YAML_STREAM_END_EVENT)
            return true;
        if (event.type == YAML_SCALAR_EVENT &&
            event.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE)
            g_array_append_vals(quoted, ((size_t[]){event.start_mark.index, event.end_mark.index}),
                                2);

        const char *excess = budget_event(&budget, &event);
        if (excess != NULL)
            return fail_with(error, "%s:%zu: %s.", name, event.start_mark.line + 1, excess);
    }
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

/* Respells each pair as one escape. Outside the ranges in @quoted, a backslash is plain text. */
static GBytes *
join_pairs(const char *text, const GArray *quoted)
{
    g_autoptr(GRegex) pair = g_regex_new("\\\\\\\\|" ESCAPE_PAIR, G_REGEX_RAW, 0, NULL);
    GString *joined = g_string_new(NULL);
    text += g_str_has_prefix(text, "\uFEFF") ? strlen("\uFEFF") : 0;
    for (size_t i = 0, index = 0; i < quoted->len; i++) {
        const char *end = text;
        for (; index < g_array_index(quoted, size_t, i) && *end != '\0'; index++)
            end = g_utf8_find_next_char(end, NULL);
        g_autofree char *part =
            i % 2 == 1 ? g_regex_replace_eval(pair, text, end - text, 0, 0, join_pair, NULL, NULL)
                       : g_strndup(text, (size_t)(end - text));
        g_string_append(joined, part);
        text = end;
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

bool
document_parse(const ConfigFile *file, GBytes *text, yaml_document_t *yaml, Node *root,
               GError **error)
{
    g_autoptr(GString) typed =
        g_string_new_len(g_bytes_get_data(text, NULL), (gssize)g_bytes_get_size(text));
    g_autoptr(GBytes) hidden = hide_pairs(typed);
    g_autoptr(GArray) quoted = g_array_new(FALSE, FALSE, sizeof(size_t));
    if (!check_limits(file->name, hidden != NULL ? hidden : text, quoted, error))
        return false;

    g_autoptr(GBytes) joined = hidden != NULL ? join_pairs(typed->str, quoted) : g_bytes_ref(text);
    g_auto(yaml_parser_t) parser = {0};
    parser_start(&parser, joined);
    if (!yaml_parser_load(&parser, yaml))
        return refuse_syntax(file->name, &parser, joined, error);

    yaml_node_t *top = yaml_document_get_root_node(yaml);
    size_t line = top != NULL ? top->start_mark.line + 1 : 1;
    *root = (Node){file, yaml, top, "the file", line, line};
    return true;
}

static Node
node_child(Node parent, int index)
{
    Node child = parent;
    child.node = yaml_document_get_node(parent.yaml, index);
    child.line = MAX(parent.line, child.node->start_mark.line + 1);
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
    return node.node->type == YAML_SCALAR_NODE;
}

bool
node_is_unset(Node node)
{
    static const char *const spellings[] = {"", "~", "null", NULL};
    return node.node == NULL ||
           (node_is_scalar(node) && node.node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            g_strv_contains(spellings, (const char *)node.node->data.scalar.value));
}

const char *
node_text(Node node, GError **error)
{
    const char *text = node_is_scalar(node) ? (const char *)node.node->data.scalar.value : NULL;
    if (text == NULL)
        node_refuse(node, error,
                    "must hold one value; put quotes around one that starts with { or [");
    else if (strlen(text) != node.node->data.scalar.length)
        node_refuse(node, error, "holds a NUL. Remove it");
    else
        return text;
    return NULL;
}

Node *
node_items(Node node, GError **error)
{
    if (node.node->type != YAML_SEQUENCE_NODE) {
        node_refuse(node, error, "must hold a list, such as [a, b]");
        return NULL;
    }

    const yaml_node_item_t *first = node.node->data.sequence.items.start;
    size_t count = (size_t)(node.node->data.sequence.items.top - first);
    Node *items = g_new0(Node, count + 1);
    for (size_t i = 0; i < count; i++)
        items[i] = node_child(node, first[i]);
    return items;
}

/* Appends to @entries those whose keys are not @taken. A mapping's own keys win, then those of the
 * first that it merges. */
static bool
add_entries(Node node, GArray *entries, GHashTable *taken, GError **error)
{
    if (node.node == NULL || node_is_unset(node))
        return true;
    if (node.node->type != YAML_MAPPING_NODE)
        return node_refuse(node, error, "must hold keys with values, such as \"key: value\"");

    Node merged = {0};
    g_autoptr(GHashTable) own = g_hash_table_new(g_str_hash, g_str_equal);
    for (const yaml_node_pair_t *pair = node.node->data.mapping.pairs.start;
         pair < node.node->data.mapping.pairs.top; pair++) {
        Node key = node_child(node, pair->key);
        Node value = node_child(key, pair->value);
        value.key_line = key.line;
        value.key = node_text(key, error);
        if (value.key == NULL)
            return false;
        if (!g_hash_table_add(own, (void *)value.key))
            return node_fail(key, error, "the key \"%.100s\" is given twice. Keep one.", value.key);
        if (g_str_equal(value.key, "<<") && key.node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
            merged = value;
        else if (g_hash_table_add(taken, (void *)value.key))
            g_array_append_val(entries, value);
    }
    if (merged.node == NULL || merged.node->type != YAML_SEQUENCE_NODE)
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
