/* A YAML document, read by a schema. Scalars are text, exactly as typed; only a bare null, ~ or
 * nothing means "not set". Merge keys are followed. Every error starts with the file's name and a
 * line. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <yaml.h>

#define DOCUMENT_DEPTH_MAX 32
#define DOCUMENT_ANCHORS_MAX 1000
#define DOCUMENT_ALIASED_MIB 16 /* what all aliases stand for, were they written out */

typedef struct Document Document;

/* A place in a document. */
typedef struct {
    Document *document;
    yaml_node_t *node; /* NULL in an empty document */
    const char *key;   /* the nearest one above, for messages */
    size_t line;       /* likewise; below an alias, where that is used */
} Node;

/* @name must outlive the result. */
Document *document_parse(const char *name, GBytes *text, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

Node document_root(Document *document);

/* Notes that @document is not the user's own file, @users_file, which must outlive it. Only then
 * does node_require_users_file refuse. */
void document_mark_foreign(Document *document, const char *users_file);
bool node_require_users_file(Node node, GError **error);

/* Reads a node into @target, whatever that is. */
typedef bool NodeReader(Node node, void *target, GError **error);

typedef struct {
    const char *key;
    NodeReader *read;
} Field;

/* Reads a mapping whose keys are among @fields, which end with an empty one. A key that is not set
 * is skipped. */
bool node_read_fields(Node node, const Field *fields, void *target, GError **error);

/* Reads a mapping with any keys; @read finds the key in its node. */
bool node_read_entries(Node node, NodeReader *read, void *target, GError **error);
bool node_read_items(Node node, NodeReader *read, void *target, GError **error);

/* A scalar's text, which belongs to the document; or NULL with @error set. */
const char *node_text(Node node, GError **error);

bool node_is_scalar(Node node);

typedef enum {
    SWITCH_UNSET,
    SWITCH_OFF,
    SWITCH_ON,
} Switch;

/* Each of these sets its last but one argument, or refuses the node. The caller owns a name. */
bool node_read_bool(Node node, bool *value, GError **error);
bool node_read_switch(Node node, Switch *value, GError **error);
bool node_read_number(Node node, unsigned least, unsigned most, unsigned *value, GError **error);
bool node_read_name(Node node, bool (*check)(const char *, GError **), char **name, GError **error);

/* Puts the file and @node's line in front of @error, which must be set. Returns false. */
bool node_blame(Node node, GError **error);
