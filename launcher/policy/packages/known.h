/* Each package manager's files, and the settings in them that a Jail may have. */
#pragma once

#include "launcher/policy/packages/formats/formats.h"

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
    const char *usual;    /* may start with "~"; PLACE_ABOVE; or NULL */
    const char *below;    /* a pattern, if it has a "*" */
    const char *unless;   /* a variable that turns it off, or NULL */
} Place;

#define PLACE_ABOVE "^" /* each folder above the project, but the home */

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
    const Place *sources; /* the later outrank the earlier; they end with an empty one */
    Place inside;
    Keys keys;
    const char *prefix; /* of its variables, or NULL */
    Keys variables;
    const char *closed;  /* JSON: settings under which it asks no registry */
    bool falls_back;     /* to another registry, if one cannot be reached */
    const char *include; /* the key that names further files, which are not followed; or NULL */
} Known;

extern const Known known_files[FILE_COUNT];
