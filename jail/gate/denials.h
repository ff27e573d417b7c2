/* Telling what was denied: the outer half everything, for the log, and the launcher each thing
 * once, and only so many. */
#pragma once

#include "jail/gate/whitelist.h"

/* Few enough to fit the channel's buffer while the launcher is stopped. */
#define DENIALS_MAX 64

/* @outer is the channel to that half. @whitelist is where the one in force is kept. */
void denials_init(const GString *brief, int outer, Whitelist *const *whitelist);

/* @reason is NULL if adding the host to the Host Whitelist would let it through. @port is 0 if the
 * name was only looked up. */
void denials_tell(const char *host, uint16_t port, const char *reason);

/* How many attempts came after the limit was reached. */
int denials_untold(void);
