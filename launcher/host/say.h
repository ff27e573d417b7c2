/* All that slop prints goes through here. Names, paths and messages may come from a project, a Jail
 * or a server, so each call makes one line, in which nothing can act on a terminal. */
#pragma once

#include <jansson.h>

#include "vault/error.h"

#define SAY_ANSWER_SECONDS 600

/* @text with control characters, invisible ones and bad UTF-8 spelled as \xNN. The caller owns it.
 */
char *say_escape(const char *text);

/* @text as one word for a shell, with quotes only if it needs them. The caller owns it. */
char *say_as_word(const char *text);

/* slop's own words, on standard error. */
void say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* While @is_on, say leaves out a line that it has printed since this was turned on. */
void say_only_once(bool is_on);

/* Like say, but only after say_enable_debug. */
void say_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);
void say_enable_debug(void);

/* What was asked for, on standard output. */
void say_result(const char *format, ...) G_GNUC_PRINTF(1, 2);
void say_json(const json_t *value);
void say_json_line(const json_t *value);

typedef struct {
    const char *title;
    const char *key;
} Column;

/* The array of objects @rows under @columns, which end with an empty one. */
void say_table(const json_t *rows, const Column *columns);

/* Turns the Unix time at @key into ISO 8601 text, or into null if it is 0. */
void say_as_time(json_t *object, const char *key);

/* The members of @object that are not null, one to a line. */
void say_members(json_t *object);

/* Whether there is a person at standard input to ask. */
bool say_can_ask(void);

/* Asks, and waits a limited time for "y" or "yes". */
bool say_confirm(const char *question);
