/* One request from the Jail, and its reply. The request is read whole and checked, and what goes to
 * the server is written anew, on a connection of its own: the method, the path and the body, with
 * none of the Jail's headers or framing. The reply is passed on as it comes. */
#pragma once

#include <event2/http.h>
#include <stdint.h>

#include "jail/proxy/ollama/rules.h"

#define EXCHANGE_HEADERS_MAX (64 << 10)
#define EXCHANGE_BODY_MAX (64 << 20)
#define EXCHANGE_IDLE_SECONDS 900 /* a large model may be that long in loading, or in a queue */
#define EXCHANGES_MAX 256

/* One relayed port. */
typedef struct {
    const json_t *rules;
    uint16_t port;
    struct event_base *base;
    int gate;         /* the channel on which refusals are told */
    Catalog *catalog; /* the last that the server gave, or NULL */
    gint64 catalog_time;
} Service;

/* For evhttp_set_gencb, with a Service. */
void exchange_start(struct evhttp_request *request, void *service);
