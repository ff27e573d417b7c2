/* What the relay passes at one port. The Policy gives it as a JSON object:
 *
 *   port        of the loopback, the same inside and on the host
 *   title       what messages call the server
 *   advice      what ends a message that it cannot be used
 *   purpose     what it is there for, to end "… is only for"
 *   provider    a name that starts with this, at any port, is for this one, and loses that start
 *   routes      [{method, path, named, prefix, list, key, only, lack}]; nothing else passes. If
 *               "named", the body is a JSON object that names something permitted. If "prefix",
 *               the rest of the path does. "list" is an array in the reply, which loses the
 *               entries whose name, at "key", is not permitted; they and the reply keep "only"
 *               those members. "lack" is what to say of a server that does not have the route.
 *   nameKeys    where a body has its name
 *   names       the permitted ones; if absent, those in the catalog
 *   catalogs    [{path, list, key, unless, exact}]: where a server may list its names; the first
 *               that it has counts. An entry that has one of the members in "unless" is never
 *               permitted. If "exact", the server knows a name by one spelling only.
 *   suffix      what a name without a ":" stands for with
 *   prefixes    a name means the same with one of these before it
 *   endings     a name that ends in one of these is never permitted
 *   placeholder {name, unless}: a name that stands for the catalog's first that does not contain
 *               "unless"; optional
 *   fields      the members of a body that pass. Any other is left out, unless it is a number,
 *               false or null.
 *   kinds       {list, key, values}: each object in a "list", at any depth of the body, has, if
 *               anything, one of these values at "key"
 *   sources     a text at one of these keys, at any depth, must be a data: URL. A "*" before a key
 *               stands for any start.
 *   encoded     likewise, but it may be base64 too
 *   opaque      an object at one of these keys is only text to the server, and is not looked into
 *
 * Names and keys are compared without regard to case, as servers written in Go do. */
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
    GHashTable *kinds;     /* by normal name */
    GHashTable *spellings; /* a set of the names as listed, if it is "exact"; or NULL */
    char *first;           /* what the placeholder stands for, or NULL */
} Catalog;

/* The text at @key of @object, or NULL. */
const char *rules_text(const json_t *object, const char *key);

/* Whether @test holds between @text, which may be NULL, and any text in @list. */
bool rules_any(GEqualFunc test, const char *text, const json_t *list);

/* The first of "nameKeys". */
const char *rules_name_key(const json_t *rules);

/* The route for a request, or NULL. */
const json_t *rules_find_route(const json_t *rules, const char *method, const char *path);

/* Why @name is not permitted, or NULL if it is. Without a @catalog, only the rules count. The
 * caller owns the result. */
char *rules_refuse_name(const json_t *rules, const Catalog *catalog, const char *name);

/* NULL if @text is not the list that @source, one of "catalogs", describes. The caller owns the
 * result. */
Catalog *catalog_new(const json_t *rules, const json_t *source, const char *text, size_t length);
void catalog_free(Catalog *catalog);

/* @catalog may be NULL. */
bool catalog_has(const json_t *rules, const Catalog *catalog, const char *name);

/* The reply @text to @route, less the entries that are not permitted; or NULL if it is no such
 * list. The caller owns it. */
json_t *rules_filter_list(const json_t *rules, const Catalog *catalog, const json_t *route,
                          const char *text, size_t length);
