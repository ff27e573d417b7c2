/* The body of a request on a named route, held against rules.h. It comes from the Jail and is
 * hostile. What two parsers might read differently is refused, and what passes keeps its bytes. */
#pragma once

#include "jail/proxy/ollama/rules.h"

/* Returns the name in @body, or NULL with @refusal set. Takes the members that may not pass out of
 * it, and sets @left_out to their keys, for a message. The caller owns all three. */
char *body_check(const json_t *rules, GString *body, char **left_out, char **refusal);

/* Gives a @body that has passed a permitted @name in place of its own. */
void body_rename(const json_t *rules, GString *body, const char *name);
