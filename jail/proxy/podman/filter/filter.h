/* The filter: one request of Podman's client, from a Jail, in a process that can open no file and
 * no socket.
 *
 * It trusts Podman, and nothing that the Jail sends. None of that is passed on as it came. The
 * request is read whole, found in a table, and written anew on a connection of its own: a container
 * by its full id once it is known to be this launch's, and a query or a body from the keys that are
 * known to be harmless. So it does not matter how Podman would have read the original. Only a
 * container's standard input goes through untouched. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define FILTER_BODY_MAX (1 << 20)

typedef struct {
    const char *launch;  /* its name, which its containers have in a label */
    const char *staging; /* see ../staging.h */
    bool has_network;
} FilterConf;

/* Takes @client. */
void filter_serve(const FilterConf *filter, int client);

/* What to ask Podman for, in place of @asked; see spec.c. It takes a slot, whose paths stand in the
 * place of the Jail's. The caller owns it. */
json_t *spec_rebuild(const FilterConf *filter, const json_t *asked, GError **error);
