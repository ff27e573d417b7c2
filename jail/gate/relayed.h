/* The Gate's side of the relay: it takes the relay's connections to the host's loopback, and its
 * refusals for the log. The relay reads a Jail's bytes, and is not trusted. */
#pragma once

#include "jail/gate/brief.h"

/* Listens to the relay on @channel, if @brief has one. Returns false with errno set. */
bool relayed_init(const GString *brief, int channel);
