/* Other programs' settings, as trees of JSON values. A parser takes any text, also a Jail's, and
 * opens nothing. The caller owns every tree and text that is returned. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define FORMAT_DEPTH_MAX 32

typedef struct {
    json_t *(*parse)(const char *text);
    void (*write)(GString *text, json_t *tree);
} Format;

extern const Format format_npmrc;  /* KEY=VALUE; a KEY that ends in [] has a list */
extern const Format format_go;     /* KEY=VALUE, with no quotes or comments in a value */
extern const Format format_yarnrc; /* KEY VALUE */
extern const Format format_pip;    /* [SECTION], and KEY = VALUE over several lines */
extern const Format format_json;   /* with comments and trailing commas */
extern const Format format_toml;
extern const Format format_yaml;
extern const Format format_maven;  /* what is in <settings> */
extern const Format format_gradle; /* see gradle.c */

/* An object, or NULL if the text is not of that format. */
json_t *format_parse(const Format *format, const char *text);
char *format_write(const Format *format, json_t *tree);

/* Of an agent's settings, by the ending of their @name. */
const Format *format_of_settings(const char *name);

/* Blanks out comments and trailing commas. What JavaScript reads and jansson does not, such as half
 * a surrogate pair, becomes a question mark. */
void format_make_plain_json(char *text);

/* One value in a tree. An item of a list has the list's key and name. */
typedef struct {
    const char *key;   /* the names that lead to it, with dots between */
    const char *name;  /* the last of them */
    const char *above; /* the one before, or "" */
    json_t *value;
    const json_t *previous; /* the item before it, or NULL */
    size_t index;
} Spot;

typedef enum {
    VISIT_ENTER,
    VISIT_PASS, /* by what is in it */
    VISIT_REMOVE,
} Visit;

/* Calls @visit for each value in @tree, before those in it. */
void format_visit(json_t *tree, Visit (*visit)(const Spot *spot, void *data), void *data);

/* A copy of @tree with only the members whose keys fit @patterns, as in is_among. A pattern
 * KEY=TEXT fits only that text. */
json_t *format_pick(json_t *tree, const char *patterns);

/* Adds to @tree what only @lower has. Of two lists, @tree's comes first. */
void format_merge(json_t *tree, json_t *lower);

/* The object or the array at @key of @parent, which is made if there is nothing. */
json_t *format_member(json_t *parent, const char *key, json_t *(*make)(void));

#define format_text(object, key) json_string_value(json_object_get(object, key))

/* Whether @word fits one of fnmatch's @patterns, which have spaces between. Either may be NULL. */
bool is_among_with(const char *word, const char *patterns, int flags);
#define is_among(word, patterns) is_among_with(word, patterns, 0)

#define fits_regex(text, pattern) g_regex_match_simple(pattern, text, G_REGEX_RAW, 0)
