/* Checking an agent's settings against rules. They are hostile, and no error repeats a value. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* @source is as in config.h, and what it exports is set in this process.
 * A file that cannot be opened passes: nor can the agent read it. Masked settings do not, since
 * their deny rules would be lost. */
bool settings_check_file(const json_t *source, const char *path, GError **error);

/* @place is what an error calls the text. */
bool settings_check_text(const json_t *source, const char *place, const char *text, GError **error);

/* The same, but returns the forbidden key, which is empty if there is none. The caller owns it. */
char *settings_find(const json_t *source, const char *place, const char *text, GError **error);
