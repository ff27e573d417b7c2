/* The supervisor's confined children, and what it does for them; see filter/supervisor.h. A worker
 * has read a Jail's bytes, so what it asks is checked again. They are served by sys/loop.h. */
#pragma once

#include "jail/proxy/podman/filter/filter.h"

/* @socket is Podman's, and must last. */
void workers_init(const char *socket);

/* Has the request at @client served, if there is room. The descriptor stays the caller's. */
void workers_serve(const FilterConf *filter, int client);

/* Ends them all, but waits for a container that is being created. */
void workers_end(void);

/* Has the containers of @launch removed, and waits. Returns whether none is left. */
bool workers_sweep(const char *launch);
