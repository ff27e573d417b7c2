/* The one encoding of a helper's configuration: strings of the form KEY=VALUE, each with a NUL
 * after it, since a path may hold any other byte. A key may come many times, or not at all. It
 * travels in a memfd, usually the helper's standard input. policy/conf-keys.h has the keys. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Adds nothing for a NULL @value. */
void conf_add(GString *conf, const char *key, const char *value);
void conf_add_number(GString *conf, const char *key, unsigned value);
void conf_add_flag(GString *conf, const char *key, bool is_on);
void conf_add_all(GString *conf, const char *key, const GPtrArray *values);

/* All that is in the file @fd, or NULL with errno set. The caller owns it. */
GString *conf_read(int fd);

/* For a helper's main: the configuration on its standard input, which lasts. If that lacks
 * @required, says that the program is not to be run by hand, and exits. */
const GString *conf_receive(const char *required);

/* NULL is 0. */
unsigned conf_to_number(const char *value);

/* The rest is in conf-plain.c, and calls nothing of GLib: init and the terminal relay link none. */

/* Maps the memfd @fd as @conf, for munmap to undo, so that a secret in it is not copied. Returns
 * false with errno set. */
bool conf_map(int fd, GString *conf);

/* The first value of @key after the value @previous, or from the start if that is NULL; or NULL. */
const char *conf_next(const GString *conf, const char *key, const char *previous);
const char *conf_get(const GString *conf, const char *key);
