/* What the relay passes at one port. The Policy gives it as a JSON object:
 *
 *   port        of the loopback, the same inside and on the host
 *   title       what messages call the server
 *   advice      what to do when it is down
 *   purpose     what it is there for, to end "… is only for"
 *   routes      [{method, path, named, prefix, list, key}]; nothing else passes. If "named", the
 *               body is a JSON object that names something permitted, at one of "nameKeys". If
 *               "prefix", the rest of the path does. "list" is an array in the reply, which loses
 *               the entries whose name, at "key", is not permitted.
 *   nameKeys    where a body or a catalog's entry has its name, by precedence
 *   names       the permitted ones; if absent, those in the catalog
 *   catalog     {path, list, unless}: where the server lists its names. An entry that has one of
 *               the members in "unless" is never permitted.
 *   suffix      what a name without a ":" stands for with
 *   prefixes    a name means the same with one of these before it
 *   endings     a name that ends in one of these is never permitted
 *   placeholder {name, unless}: a name that stands for the catalog's first that does not contain
 *               "unless"; optional
 *   kinds       {list, key, values}: each object in the body's "list" has, if anything, one of
 *               these values at "key"; and so has each in a "list" of its own
 *
 * Names and keys are compared without regard to case, as servers written in Go do. Bodies come from
 * the Jail and are hostile. What two parsers might read differently is refused. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef enum {
    CATALOG_LOCAL = 1,
    CATALOG_REMOTE,
} CatalogKind;

/* What the server lists. */
typedef struct {
    GHashTable *kinds; /* by normal name */
    char *first;       /* what the placeholder stands for, or NULL */
} Catalog;

/* The text at @key of @object, or NULL. */
const char *rules_text(const json_t *object, const char *key);

/* The first of "nameKeys". */
const char *rules_name_key(const json_t *rules);

/* The route for a request, or NULL. */
const json_t *rules_find_route(const json_t *rules, const char *method, const char *path);

/* Checks the body of a request on a named route. Returns the name in it, or NULL with @refusal set.
 * The caller owns both. */
char *rules_read_body(const json_t *rules, const char *body, size_t length, char **refusal);

/* Why @name is not permitted, or NULL if it is. Without a @catalog, only the rules count. The
 * caller owns the result. */
char *rules_refuse_name(const json_t *rules, const Catalog *catalog, const char *name);

/* NULL if @text is no such list. The caller owns the result. */
Catalog *catalog_new(const json_t *rules, const char *text, size_t length);
void catalog_free(Catalog *catalog);

/* The reply @text to @route, less the entries that are not permitted; or NULL if it is no such
 * list. The caller owns it. */
json_t *rules_filter_list(const json_t *rules, const Catalog *catalog, const json_t *route,
                          const char *text, size_t length);
