/* What the launcher tells a Gate, on its standard input: strings of the form KEY=VALUE, each with a
 * NUL after it, since a path may hold any other byte. A key may come many times. */
#pragma once

#include <glib.h>

#define BRIEF_ALLOW "allow"     /* an entry of the Host Whitelist */
#define BRIEF_RELAYED "relayed" /* a port of the host's loopback that the relay may reach */
#define BRIEF_LOG "log"         /* see log.h */
#define BRIEF_LABEL "label"
#define BRIEF_TURN_HOST "turn-host" /* see turn.h */
#define BRIEF_TURN_LOCK "turn-lock"
#define BRIEF_TURN_FILE "turn-file"

/* Adds nothing for a NULL @value. */
void brief_add(GString *brief, const char *key, const char *value);
void brief_add_number(GString *brief, const char *key, unsigned value);

/* All that is in the file @fd, or NULL with errno set. The caller owns it. */
GString *brief_read(int fd);

/* The first value of @key after the value @previous, or from the start if that is NULL; or NULL. */
const char *brief_next(const GString *brief, const char *key, const char *previous);
