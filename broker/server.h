/* The broker's socket: it accepts the user's own processes, gives each a bounded time for one
 * request, and quits the main loop once nothing has needed the broker for a while. */
#pragma once

#include "broker/requests.h"

typedef struct Server Server;

/* Serves @listener, which it takes, from the default main context. */
Server *server_new(Broker *broker, int listener);
void server_free(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_free)
