/* A configuration file as YAML, which may be hostile: its depth, anchors and aliases are bounded
 * before it is loaded. Scalars are text, exactly as typed; only a bare null, ~ or nothing means
 * "not set". Merge keys are followed. Every error starts with the file's name and a line. */
#pragma once

#include <stdbool.h>
#include <yaml.h>

#include "launcher/host/places.h"

#define DOCUMENT_DEPTH_MAX 32
#define DOCUMENT_ANCHORS_MAX 1000
#define DOCUMENT_ALIASED_MIB 16 /* what all aliases stand for, were they written out */

typedef struct {
    const char *name;
    const Places *places;
    bool is_users;
} ConfigFile;

typedef struct Document Document;

/* A place in a document, which owns all that this points to. */
typedef struct {
    const ConfigFile *file;
    yaml_document_t *yaml;
    yaml_node_t *node; /* NULL in an empty document */
    const char *key;   /* the nearest one above */
    size_t line;       /* below an alias, where that is used */
    size_t key_line;
} Node;

/* @file must outlive the result, which the caller owns. */
Document *document_parse(const ConfigFile *file, GBytes *text, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

Node document_root(Document *document);

/* Calls @read for each value of a mapping, or each item of a list, until one fails. */
typedef bool NodeReader(Node node, void *data, GError **error);
bool node_read_entries(Node node, NodeReader *read, void *data, GError **error);
bool node_read_items(Node node, NodeReader *read, void *data, GError **error);

/* A scalar's text; or NULL with @error set. */
const char *node_text(Node node, GError **error);
bool node_is_scalar(Node node);
bool node_is_unset(Node node);

/* These return false. The first puts the file and the line in front of @error, which is set. The
 * second sets it to "FILE:LINE: KEY @format.", and the third says that the key is not @known. */
bool node_blame(Node node, GError **error);
bool node_refuse(Node node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool node_refuse_key(Node node, const GPtrArray *known, GError **error);
