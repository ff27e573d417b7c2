/* Files of NAME=VALUE lines, such as .env and .npmrc, as a Jail is shown them: every name, the
 * values that are plainly harmless, and no comment. Programs differ in how they read such a file,
 * and one that could be read so that a part of a value passes for a name is not shown at all. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define ENV_FILE_MASK "slop-masked"

bool env_file_is_named(const char *name);

/* The copy of @text, which the caller owns; or NULL, with the number of the @line in doubt. If it
 * @is_suspect, some value is known to be a secret, and only the shortest are kept. */
GString *env_file_mask(const GString *text, bool is_suspect, unsigned *line);
