/* Requests to Podman, whose replies are trusted. Each has a connection of its own, which Podman is
 * told to close after it, so that nothing which follows can be taken for another. */
#pragma once

#include <jansson.h>

#include "jail/sys/stream.h"

#define SERVICE_API "/v4.0.0/libpod" /* for the filter's own questions */

typedef struct {
    const char *method;
    const char *path;    /* encoded */
    const json_t *query; /* each key has an array of its values; or NULL */
    const json_t *body;  /* or NULL */
    bool has_input;      /* the connection becomes a container's standard streams */
    bool upgrades;
} ApiCall;

/* The reply, which the caller owns. If that is an error, returns NULL and sets @error to it. */
json_t *service_ask(const ApiCall *call, GError **error);

/* What Podman says of the one of its @kind, such as "images", that is called @name. Likewise. */
json_t *service_inspect(const char *kind, const char *name, GError **error);

/* Sends the reply to @client as it comes, whatever it is, for as long as both stay. */
bool service_relay(const ApiCall *call, Stream *client, GError **error);

/* A launch's own containers are known by a label, which the filter sets and no Jail can. The names
 * below are the Jail's, and have passed name_is_plain. */
#define OWNED_PREFIX "slop."
#define OWNED_LAUNCH OWNED_PREFIX "launch"
#define OWNED_SLOT OWNED_PREFIX "slot" /* the number of its slot; see ../staging.h */

/* The full id of the container @name, if it is this @launch's. The caller owns it. Sets @slot, if
 * it is given. */
char *owned_find_container(const char *launch, const char *name, unsigned *slot, GError **error);

/* Likewise for a command that is run in one. */
char *owned_find_exec(const char *launch, const char *name, GError **error);

/* Narrows the filters in @query, which is as in ApiCall, to them. */
void owned_narrow(const char *launch, json_t *query);

/* As Podman lists them for @query, which is narrowed; all of them for NULL. The caller owns it. */
json_t *owned_list(const char *launch, json_t *query, GError **error);

/* Kills and removes them, with their volumes. Returns whether none is left. */
bool owned_remove_all(const char *launch);
