/* The package managers' files, as trees of JSON values. A parser takes any text, opens nothing, and
 * returns an object that the caller owns, or NULL if the text is not of its format. A writer's text
 * is the caller's too. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define FORMAT_DEPTH_MAX 32

typedef struct {
    json_t *(*parse)(const char *text);
    char *(*write)(json_t *tree);
} Format;

extern const Format format_npmrc;  /* KEY=VALUE; a KEY that ends in [] has a list */
extern const Format format_go;     /* KEY=VALUE, with no quotes or comments in a value */
extern const Format format_yarnrc; /* KEY VALUE */
extern const Format format_pip;    /* [SECTION], and KEY = VALUE over several lines */
extern const Format format_toml;
extern const Format format_yaml;
extern const Format format_maven;  /* what is in <settings> */
extern const Format format_gradle; /* see gradle.c */

/* Adds to @tree what only @lower has. Of two lists, @tree's comes first. */
void format_merge(json_t *tree, json_t *lower);

/* The object or the array at @key of @parent, which is made if there is nothing. */
static inline json_t *
format_member(json_t *parent, const char *key, json_t *(*make)(void))
{
    if (json_object_get(parent, key) == NULL)
        json_object_set_new(parent, key, make());
    return json_object_get(parent, key);
}
