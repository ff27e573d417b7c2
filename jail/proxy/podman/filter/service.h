/* Requests to Podman, whose replies are trusted. Each has a connection of its own, which Podman is
 * told to close after it, so that nothing which follows can be taken for another. */
#pragma once

#include <jansson.h>

#include "jail/proxy/http/stream.h"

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
