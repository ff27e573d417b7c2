/* Checking the hostile values in a request: names, and JSON objects, which are written anew from a
 * table of their keys. Podman matches keys in any case, and each of its versions adds some. So a
 * key that is not in the table, letter for letter, never gets there: it is left out if its value is
 * empty, and refused otherwise. */
#pragma once

#include <jansson.h>

#include "jail/proxy/podman/filter/error.h"

typedef enum {
    FIELD_FLAG,
    FIELD_NUMBER,
    FIELD_TEXT,
    FIELD_TEXTS,   /* an array */
    FIELD_MAP,     /* an object of texts, with any keys */
    FIELD_OBJECT,  /* of @members */
    FIELD_OBJECTS, /* an array of those */
    FIELD_USUAL,   /* left out; refused unless it is empty or one of the texts in @usual */
    FIELD_IGNORED, /* left out, whatever it is */
} ApiFieldKind;

typedef struct ApiField ApiField;
struct ApiField {
    const char *keys; /* with spaces between; NULL ends a table */
    ApiFieldKind kind;
    const ApiField *members;
    const char *usual;
};

/* Whether @word is one of @words, which have spaces between them. */
bool fields_list_has(const char *words, const char *word);

/* The new object, which the caller owns. A NULL @object is an empty one. @name is its key in
 * another, or NULL. */
json_t *fields_rebuild(const ApiField *table, const json_t *object, const char *name,
                       GError **error);

/* Whether it starts with a transport, such as "dir:". Merely to look such an image up, Podman opens
 * or creates what follows, on the host. */
bool name_has_transport(const char *name);

/* Whether it could name an image or a container, and nothing else. It may be NULL. */
bool name_is_plain(const char *name);
