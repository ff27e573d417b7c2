/* Probes of Endpoints, and what they found. Each runs in a slop-probe of its own, so the broker
 * waits for none. The last list of models at each port is kept in the registry, for the launch that
 * comes while a tunnel is down. */
#pragma once

#include "accounts/registry.h"

#define PROBES_MAX 64 /* running at once */

typedef struct Prober Prober;

/* Both arguments must outlive the result. */
Prober *prober_new(const char *program, Registry *registry);
void prober_free(Prober *prober);

/* Starts a probe of @ports, a JSON array. Returns a descriptor, which the caller owns, that hangs
 * up when it is done; or -1. */
int prober_start(Prober *prober, const json_t *ports, GError **error);

/* The last result for @port, as in localai/health.h, with "asked", the monotonic time at which its
 * probe began. If it was not up, "models" is from when it last was. The caller owns it. */
json_t *prober_get(Prober *prober, int port);
