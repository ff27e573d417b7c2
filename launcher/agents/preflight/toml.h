/* Just enough of TOML to add to a file, and to find the keys at its top. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    const char *path;
    GString *text;
    char *bare;        /* as it was read, less comments and strings of several lines */
    size_t top_length; /* of that, before the first table */
} Toml;

/* @path is borrowed. @text must be UTF-8. */
bool toml_parse(Toml *toml, const char *path, const char *text, GError **error);
void toml_clear(Toml *toml);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Toml, toml_clear)

/* The value of @key at the top, with no quotes around it; empty for a table; or NULL. */
char *toml_get(const Toml *toml, const char *key);
bool toml_has(const Toml *toml, const char *key);

/* Adds @line at the top, unless the key that it starts with is set. */
void toml_offer(Toml *toml, const char *line);

/* Inserts @text where the first group of @pattern starts. */
void toml_insert(Toml *toml, const char *pattern, const char *text);
