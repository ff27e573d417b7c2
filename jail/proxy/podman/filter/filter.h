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
#include <stdbool.h>

typedef struct {
    const char *launch;  /* its name, which its containers have in a label */
    const char *staging; /* see ../quay.h */
    bool has_network;
} Filter;

/* An error's code is the status of the reply. */
#define FILTER_ERROR g_quark_from_static_string("slop-podman-filter")

enum {
    STATUS_SWITCHED = 101,
    STATUS_OK = 200,
    STATUS_CREATED = 201,
    STATUS_BLOCKED = 403,
    STATUS_NOT_FOUND = 404,
    STATUS_NO_ANSWER = 502,
};

/* Sets @error to a refusal, and is false. */
#define filter_refuse(error, ...)                                                                  \
    (g_set_error(error, FILTER_ERROR, STATUS_BLOCKED, __VA_ARGS__), false)

void filter_serve(const Filter *filter, int client);
