/* A configuration file as YAML, which may be hostile: its depth, anchors and aliases are bounded
 * before it is loaded. Scalars are text, exactly as typed; only a bare null, ~ or nothing means
 * "not set". Merge keys are followed. Every error starts with the file's name and a line. */
#pragma once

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

typedef struct {
    yaml_event_t event; /* with which it starts */
    yaml_mark_t end;
    GPtrArray *children; /* a list's items, or a mapping's keys and values in turn; or NULL */
    size_t size;         /* with its aliases written out; 0 until it has ended */
} Element;

/* It owns an Element for each of libyaml's events, in their order. */
typedef GPtrArray Document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, g_ptr_array_unref)

/* A place in a document, which owns all that this points to. */
typedef struct {
    const ConfigFile *file;
    const Element *element; /* NULL in an empty document */
    const char *key;        /* the nearest one above */
    size_t line;            /* below an alias, where that is used */
    size_t key_line;
} Node;

/* Sets @root. The caller owns the result. */
Document *document_parse(const ConfigFile *file, GBytes *text, Node *root, GError **error);

/* Where @mark is in the @text that was parsed, in bytes. */
size_t document_offset(const char *text, yaml_mark_t mark);

/* One of its Element's children. */
Node node_child(Node parent, unsigned index);

/* The values of a mapping, and the items of a list, up to one with no file; or NULL with @error
 * set. The caller owns the array. */
Node *node_entries(Node node, GError **error);
Node *node_items(Node node, GError **error);

/* A scalar's text; or NULL with @error set. */
const char *node_text(Node node, GError **error);
bool node_is_scalar(Node node);
bool node_is_unset(Node node);

/* These return false. node_blame puts "FILE:LINE: " in front of @error, which is set. node_fail
 * sets it first, and node_refuse starts its sentence with the key. */
bool node_blame(Node node, GError **error);
bool node_fail(Node node, GError **error, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define node_refuse(node, error, format, ...)                                                      \
    node_fail(node, error, "%.100s " format ".", (node).key, ##__VA_ARGS__)

/* Says that the key of @node is none of the @known ones. */
bool node_refuse_key(Node node, const GPtrArray *known, GError **error);
