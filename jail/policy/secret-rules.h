/* Which files hold a secret, by their name or their content, both of which may be hostile. A reason
 * is a static text of a few words. Any thread may ask. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define RULES_CONTENT_MAX (1 << 20) /* of a file, no more is looked at */

/* Adds the user's own. Returns a text that changes whenever the rules for content do. */
const char *rules_init(const GString *conf);

/* Why a file of this @name is a secret, or NULL. */
const char *rules_judge_name(const char *name);

/* Why these bytes, of a file called @name, hold one; or NULL. Binary ones hold none. */
const char *rules_judge_content(const char *name, const char *bytes, size_t length);

/* The part of that in secret-tokens.c: what kind of provider's token they hold, by its form. */
const char *tokens_find(const char *bytes, size_t length);

/* Reads as much of a file as is looked at into @buffer, of RULES_CONTENT_MAX bytes, and leaves its
 * access time alone. Returns how much, or -1 with errno set. @flags are more for openat. */
ssize_t rules_read(int folder, const char *name, int flags, char *buffer);

/* Whether a folder of this @name holds dependencies or the like, and is not looked into. */
bool rules_skip_folder(const char *name);
