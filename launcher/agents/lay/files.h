/* The files that slop-lay puts in the state directory; see config.h for the arguments. Where
 * nothing has changed, these make no call that waits for the guard, as mkdir and openat2 do. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* The caller owns it. */
char *lay_decode(const json_t *path);

/* Makes the @links, and removes those of earlier launches that lead nowhere. What is in a link's
 * place stays. @record is a file that lists them. */
bool lay_links(const json_t *links, const char *record, GError **error);

/* Whether @path is such a link or copy, as it was made. */
bool lay_is_ours(const char *path);

/* Sets @has_changed if it had to write or move anything. */
bool lay_rules(const json_t *rules, bool *has_changed, GError **error);

/* Empty if there is none, and NULL if it is no plain file. The caller owns it. */
GString *lay_read(const char *path);

/* With its parents. */
bool lay_make_folder(const char *path);

/* Replaces the file at @path, and makes its folder if need be. */
bool lay_write(const char *path, const char *text, GError **error);
