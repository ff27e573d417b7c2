/* The relay's answer to one request from the Jail, which is hostile. The request is read
 * whole and checked against rules.h, and what goes to the server is written anew, on a connection
 * of its own: the method, the path and the body, with none of the Jail's fields or framing. The
 * reply is passed on as it comes. */
#pragma once

#include "jail/proxy/http/relay.h"
#include "jail/proxy/ollama/rules.h"

/* The server behind one port. It is the data of ollama_service. */
typedef struct {
    const json_t *rules;
    uint16_t port;
    Stream *(*dial)(uint16_t port, const Stream *client, unsigned seconds); /* as relay_dial */
    const GPtrArray *all; /* the launch's servers, with this one */
    Catalog *catalog;     /* the last that the server gave, or NULL */
    gint64 fresh_until;
} OllamaServer;

extern const RelayService ollama_service;
