/* Requests to Podman. Each has a connection of its own, which Podman is told to close after it, so
 * that nothing which follows can be taken for another. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Podman's own error, with its status as the code. */
#define SERVICE_ERROR g_quark_from_static_string("slop-podman")

#define SERVICE_API "/v4.0.0/libpod" /* for the filter's own questions */
#define SERVICE_REPLY_MAX (16 << 20)

typedef struct {
    const char *method;
    const char *path;    /* encoded */
    const json_t *query; /* as in a Request; or NULL */
    const json_t *body;  /* or NULL */
    bool has_input;      /* the connection becomes a container's standard streams */
    bool upgrades;
} Call;

/* The reply, which the caller owns. If that is an error, returns NULL and sets @error to it. */
json_t *service_ask(const Call *call, GError **error);

/* Sends the reply to @client as it comes, whatever it is. */
bool service_relay(const Call *call, int client, GError **error);
