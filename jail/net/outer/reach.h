/* Reaching a host: its name is resolved as the host machine would, anew for each connection; each
 * address is checked; and the checked addresses are the ones dialled, unless the user's HTTP proxy
 * is to dial. These calls wait. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Which addresses a name may have. Anyone can point a name under a wildcard at a company's network.
 */
typedef enum {
    REACH_PUBLIC,
    REACH_PRIVATE, /* as well */
    REACH_SEALED,  /* and behind the provider deny list too */
    REACH_LOCAL,   /* any */
} ReachLimit;

typedef struct {
    int fd;            /* a connected socket that does not block, or -1 */
    char refusal[160]; /* why it was not allowed; empty if it only failed */
} Reached;

/* Takes the provider deny list and the proxy. Call it before any thread starts. */
void reach_init(const GString *conf);

Reached reach_connect(const char *host, uint16_t port, ReachLimit reach);
