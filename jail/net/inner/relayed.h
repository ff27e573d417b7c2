/* The Gate's side of the relays: it takes their connections to the host's loopback or to a sealed
 * key's provider, and their refusals for the log. They read a Jail's bytes, and are not trusted. */
#pragma once

#include "jail/sys/conf.h"

/* Listens to the relay on @channel, if @conf has one. Returns false with errno set. */
bool relayed_init(const GString *conf, int channel);
