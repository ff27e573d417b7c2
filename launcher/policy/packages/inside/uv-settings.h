/* The settings of one command of uv's. A project's indexes come before the user's file, so the age
 * can be put before them only in a file that takes the place of both. uv itself tells whether that
 * file changes anything else. */
#pragma once

#include <jansson.h>

#include "launcher/policy/packages/inside/command.h"

/* Or uv warns of slop's entries. One that does not know them refuses this. */
#define UV_FEATURE "--preview-features=index-exclude-newer"

typedef enum {
    AGE_NONE,
    AGE_PYPI,
    AGE_ALL,
} Reach;

typedef struct {
    char *text;         /* what --show-settings printed, less its blanks */
    json_t *indexes;    /* those of the network, in order, but for slop's entries */
    bool has_age;       /* for all indexes at once, which is not slop's way */
    bool has_exemption; /* `false`, for an index or a package */
    bool has_mirror;    /* an index other than PyPI that may be asked for any package */
    bool has_other;     /* that, or one for certain packages */
} Shown;

/* Like ask(), without the options that silence uv. */
char *uv_ask(Command command, const char *input, bool *succeeded);

/* It has no text if uv refuses the command. */
Shown uv_show(const Command *command);

/* Gives @command, of which uv has @shown that, the age for @reach. With @at, the place behind its
 * verb, that includes indexes that options and variables name. Returns the options that give
 * another command the same settings, or NULL if it cannot be done. */
char *uv_set_age(Command *command, unsigned at, const Shown *shown, Reach reach);
