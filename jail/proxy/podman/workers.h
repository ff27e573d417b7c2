/* The supervisor's confined children, and what it does for them; see filter/supervisor.h. They are
 * served by sys/loop.h. */
#pragma once

#include <stdbool.h>

#include "jail/proxy/podman/filter/filter.h"

#define WORKERS_MAX 256

/* @socket is Podman's, and must last. */
void workers_init(const char *socket);

unsigned workers_count(void);

/* Has the request at @client served. The descriptor stays the caller's. */
void workers_serve(const Filter *filter, int client);

/* Ends them all, but waits for a container that is being created. */
void workers_end(void);

/* Has the containers of @launch removed, and waits. Returns whether none is left. */
bool workers_sweep(const char *launch);
