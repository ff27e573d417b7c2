/* Reaching a host through the user's HTTP proxy, with CONNECT, at whatever port. */
#pragma once

#include "jail/net/outer/reach.h"

typedef struct {
    const char *host; /* NULL if there is none */
    uint16_t port;
    const char *exceptions; /* as in NO_PROXY; or NULL */

    /* A file with the header that authenticates, or an empty one. The kernel copies it to the
     * proxy, so the password is never in the Gate's memory. */
    int credential;
} Proxy;

bool proxy_is_for(const Proxy *proxy, const char *host, uint16_t port);

/* The proxy resolves the name, and the host machine may be unable to. Where it is able, the
 * addresses are checked as well. */
Reached proxy_connect(const Proxy *proxy, const char *host, uint16_t port, ReachLimit reach);
