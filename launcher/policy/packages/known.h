/* Each package manager's files, and the settings in them that a Jail may have (known.c); and what
 * is left of a user's settings without the unknown keys and without passwords (clean.c). The
 * settings may be a Jail's. Nothing is opened. */
#pragma once

#include "launcher/host/formats/formats.h"

/* Stands for an address that could not be brought, so that no public registry is asked instead. */
#define NOWHERE "https://left-out-by-slop.invalid/"

typedef enum {
    FILE_NPM,
    FILE_PNPM_10,
    FILE_PNPM_AUTH,
    FILE_PNPM,
    FILE_YARN_1,
    FILE_YARN,
    FILE_BUN,
    FILE_PIP,
    FILE_UV,
    FILE_CARGO, /* from here on, a writable home shows the files themselves */
    FILE_GO,
    FILE_MAVEN,
    FILE_GRADLE,
    FILE_COUNT
} FileKind;

/* A file is at @below, in the place that @variable names, or else in @usual. */
typedef struct {
    const char *variable; /* or NULL */
    const char *usual;    /* may start with "~"; LOCATION_ABOVE; or NULL */
    const char *below;    /* a pattern, if it has a "*" */
    const char *unless;   /* a variable that turns it off, or NULL */
} Location;

#define LOCATION_ABOVE "^" /* each folder above the project, but the home */

/* Patterns, with spaces between. A key's has the names on the way to it, with slashes between; one
 * in capitals is a variable's, in any case. */
typedef struct {
    const char *addresses;
    const char *routes; /* which decide with those where a package is asked for */
    const char *plain;
    const char *words;       /* free text */
    const char *authorities; /* files of certificates */
} Keys;

typedef struct {
    const char *name;
    const Format *format;
    const Location *sources; /* the later outrank the earlier; they end with an empty one */
    Location inside;
    Keys keys;
    const char *prefix; /* of its variables, or NULL */
    Keys variables;
    const char *closed;  /* JSON: settings under which it asks no registry */
    bool falls_back;     /* to another registry, if one cannot be reached */
    const char *include; /* the key that names further files, which are not followed; or NULL */
} Known;

extern const Known known_files[FILE_COUNT];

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

/* What is left of the @value at @key, which is "" for a whole file; or NULL. The caller owns it. */
json_t *clean_value(Cleaning *cleaning, const char *key, json_t *value);

/* Java's properties less their comments and secret values, or NULL if they hold no secret.
 * The caller owns it. */
char *clean_properties(const char *text);

/* The same for Bundler's settings. */
char *clean_bundler(const char *text);
