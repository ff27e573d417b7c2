/* Reaching a host: its name is resolved as the host machine would, anew for each connection; each
 * address is checked; and the checked addresses are the ones dialled. These calls wait. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define REACH_SECONDS 30 /* the resolver keeps its own limits, from resolv.conf */
#define REACH_FORBIDDEN                                                                            \
    "it resolves to a loopback or link-local address, or to a private one without being allowed by its exact name"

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

/* Takes the provider deny list. Call it before any thread starts. */
void reach_init(const GString *conf);

Reached reach_connect(const char *host, uint16_t port, ReachLimit reach);

/* Whether @host resolves, here, to any address that it may not have. If so, @refusal says why. */
bool reach_is_exceeded(const char *host, ReachLimit reach, Reached *refusal);
