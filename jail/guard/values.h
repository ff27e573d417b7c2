/* Whether a setting is a secret: a variable, a key of git's, a line in a file of settings. Where
 * rules.h would rather miss a secret than mask a project's source, these would rather lose a
 * setting. Any thread may ask. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* As DB_PASSWORD, apiKey and _authToken do. */
bool values_name_sounds_secret(const char *name);

/* Whether @text has what rules.h finds, a URL with a user or a password, or a secret-sounding name
 * or option with a value that is written out. */
bool values_hold_secret(const char *text, size_t length);
