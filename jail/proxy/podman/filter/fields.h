/* Writing a JSON object anew from a table of its keys. Podman matches keys in any case, and each of
 * its versions adds some. So a key that is not in the table, letter for letter, never gets there:
 * it is left out if its value is empty, and refused otherwise. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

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
} FieldKind;

typedef struct Field Field;
struct Field {
    const char *keys; /* with spaces between; NULL ends a table */
    FieldKind kind;
    const Field *members;
    const char *usual;
};

/* Whether @word is one of @words, which have spaces between them. */
bool fields_list_has(const char *words, const char *word);

/* Whether it is null, false, 0, "", [] or {}. */
bool fields_is_empty(const json_t *value);

/* The new object, which the caller owns. A NULL @object is an empty one. */
json_t *fields_rebuild(const Field *table, const json_t *object, GError **error);
