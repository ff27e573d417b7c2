#include "launcher/host/formats/formats.h"

#include <string.h>
#include <yaml.h>

#define BYTES_MAX (4 << 20) /* with every alias written out */
#define BYTES_PER_NODE 32
#define BRACKETS_MAX 1000 /* libyaml's time grows with the square of their depth */

static json_t *
convert_scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    json_t *plain = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
                        ? json_loads(text, JSON_DECODE_ANY, NULL)
                        : NULL;
    return plain != NULL ? plain : json_string(text);
}

static json_t *
convert(yaml_document_t *document, int index, int depth, gssize *room)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    bool is_scalar = node->type == YAML_SCALAR_NODE;
    *room -= BYTES_PER_NODE + (is_scalar ? (gssize)node->data.scalar.length : 0);
    if (*room < 0 || depth > FORMAT_DEPTH_MAX)
        return NULL;
    if (is_scalar)
        return convert_scalar(node);

    json_auto_t *all = node->type == YAML_MAPPING_NODE ? json_object() : json_array();
    if (json_is_array(all)) {
        for (const int *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top; item++)
            if (json_array_append_new(all, convert(document, *item, depth + 1, room)) < 0)
                return NULL;
        return g_steal_pointer(&all);
    }

    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        json_auto_t *key = convert(document, pair->key, depth + 1, room);
        json_auto_t *value = convert(document, pair->value, depth + 1, room);
        const char *name = json_string_value(key);
        if ((g_strcmp0(name, "<<") == 0 ? json_object_update_missing(all, value)
                                        : json_object_set(all, name, value)) < 0)
            return NULL;
    }
    return g_steal_pointer(&all);
}

static json_t *
parse(const char *text)
{
    unsigned brackets = 0;
    for (const char *at = text; (at = strpbrk(at, "[{")) != NULL; at++)
        if (++brackets > BRACKETS_MAX)
            return NULL;

    yaml_parser_t parser;
    yaml_document_t document;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, strlen(text));
    bool is_loaded = yaml_parser_load(&parser, &document);
    yaml_parser_delete(&parser);
    if (!is_loaded)
        return NULL;

    json_auto_t *tree = yaml_document_get_root_node(&document) != NULL
                            ? convert(&document, 1, 0, &(gssize){BYTES_MAX})
                            : json_object();
    yaml_document_delete(&document);
    return json_is_object(tree) ? g_steal_pointer(&tree) : NULL;
}

/* JSON is YAML. */
static void
write_yaml(GString *text, json_t *tree)
{
    g_autofree char *json = json_dumps(tree, JSON_INDENT(2));
    g_string_append(text, json);
}

const Format format_yaml = {parse, write_yaml};
