/* The Gate's side of the relay: it takes the relay's connections to the host's loopback, and its
 * refusals for the log. The relay reads a Jail's bytes, and is not trusted. */
#pragma once

#include <stdbool.h>

/* Listens to the relay on @channel. Returns false with errno set. */
bool relayed_init(int channel);
