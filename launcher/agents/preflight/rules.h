/* Rules: which settings or variables are forbidden, and checking an agent's files against them.
 * Those are hostile, and no error repeats a value.
 *
 * A rule is KEY=VALUE, two patterns in which a "*" is any text, a "?" is any byte, and case
 * does not count. One that starts with "!" exempts what it matches from all the others. The key of
 * a nested setting has dots, as in env.NAME. */
#pragma once

#include <jansson.h>

#include "launcher/agents/preflight/toml.h"

/* An array that owns its strings, and has a NULL after them. The caller owns it. */
GPtrArray *rules_new(void);
#define rules_add(rules, ...) g_ptr_array_add(rules, g_strdup_printf(__VA_ARGS__))
void rules_add_all(GPtrArray *rules, const char *const *more);

/* @rules ends with NULL. A NULL @value is one that is not known, and so may be any. */
bool rules_forbid(const char *const *rules, const char *key, const char *value);

/* A @value that is no table, as a rule has it. The caller owns it. */
char *rules_spell(const json_t *value);

/* The first of @keys that @rules forbid, or NULL. A "*" before one looks for it in every table. */
const char *rules_find_in_toml(const Toml *toml, const char *const *keys, const char *const *rules);

/* @source is as in config.h, and what it exports is set in this process.
 * A file that cannot be opened passes: nor can the agent read it. Masked settings do not, since
 * their deny rules would be lost. */
bool rules_check_file(const json_t *source, const char *path, GError **error);

/* @place is what an error calls the text. */
bool rules_check_text(const json_t *source, const char *place, const char *text, GError **error);

/* The same, but returns the forbidden key, which is empty if there is none. The caller owns it. */
char *rules_find(const json_t *source, const char *place, const char *text, GError **error);
