/* Rules: which settings or variables are forbidden.
 *
 * A rule is KEY=VALUE, two patterns in which a "*" is any text, a "?" is any byte, and case
 * does not count. One that starts with "!" exempts what it matches from all the others. The key of
 * a nested setting has dots, as in env.NAME. */
#pragma once

#include <stdbool.h>

/* @rules ends with NULL. A NULL @value is one that is not known, and so may be any. */
bool rules_forbid(const char *const *rules, const char *key, const char *value);
