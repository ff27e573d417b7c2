/* The filter: one request of Podman's client, from a Jail, in a process that can open no file and
 * no socket.
 *
 * It trusts Podman, and nothing that the Jail sends. None of that is passed on as it came. The
 * request is read whole, found in a table, and written anew on a connection of its own: a container
 * by its full id once it is known to be this launch's, and a query or a body from the keys that are
 * known to be harmless. So it does not matter how Podman would have read the original. Only a
 * container's standard input goes through untouched. */
#pragma once

#include "jail/proxy/podman/filter/spec.h"

#define FILTER_BODY_MAX (1 << 20)

/* Takes @client. */
void filter_serve(const FilterConf *filter, int client);
