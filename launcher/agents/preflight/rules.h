/* Rules: which settings or variables are forbidden.
 *
 * A rule is KEY=VALUE, two patterns in which a "*" is any text, a "?" is any byte, and case
 * does not count. One that starts with "!" exempts what it matches from all the others. The key of
 * a nested setting has dots, as in env.NAME. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* An array that owns its strings, and has a NULL after them. The caller owns it. */
GPtrArray *rules_new(void);
void rules_add(GPtrArray *rules, const char *format, ...) G_GNUC_PRINTF(2, 3);
void rules_add_all(GPtrArray *rules, const char *const *more);

/* @rules ends with NULL. A NULL @value is one that is not known, and so may be any. */
bool rules_forbid(const char *const *rules, const char *key, const char *value);
