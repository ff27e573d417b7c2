/* What is left of a manager's settings without the unknown keys, and without passwords. It opens
 * nothing. */
#pragma once

#include "launcher/policy/packages/known.h"

typedef struct {
    const Keys *keys;
    bool may_expand; /* ${NAME}, from this process's variables */

    /* The path inside of a copy of the certificates at @path, which the caller owns; or NULL. */
    char *(*copy_certificates)(const char *path, void *data);
    void *data;

    /* Results. */
    GString *lost;         /* the known keys that could not be brought, each after a space */
    bool has_lost_address; /* which is NOWHERE now */
    bool has_lost_route;
} Cleaning;

/* The caller owns the result, an object. */
json_t *clean_tree(Cleaning *cleaning, json_t *tree);

/* The same for one @value at @key. NULL if nothing is left. */
json_t *clean_value(Cleaning *cleaning, const char *key, json_t *value);

/* Java's properties less their comments and secret values, or NULL if they hold no secret.
 * The caller owns it. */
char *clean_properties(const char *text);

/* The same for Bundler's settings. */
char *clean_bundler(const char *text);
