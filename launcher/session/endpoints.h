/* The Endpoints of a launch: having the broker probe them. A probe only ever warns. */
#pragma once

#include "launcher/host/places.h"
#include "localai/endpoint.h"

/* How long a launch waits for the probes. A slower tunnel keeps the models that it listed last. */
#define ENDPOINTS_WAIT_MILLISECONDS 100

typedef struct {
    const BrokerPaths *broker; /* NULL in an inner Jail, which probes nothing */
    GPtrArray *list;
    unsigned least_context; /* the agent's, or 0 */
    gint64 asked;           /* when the first probe began; or 0 */
    int done;               /* hangs up when the last probe is done; or -1 */
    json_t *results;        /* for each of the list, as in broker/probes.h; or NULL */
    json_t *said;           /* the warnings so far, as an object's keys */
} Endpoints;

/* Takes @list. */
Endpoints *endpoints_new(const BrokerPaths *broker, GPtrArray *list);
void endpoints_free(Endpoints *endpoints);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoints, endpoints_free)

/* Starts a probe. @lease, if not NULL, is recorded as using the Endpoints. */
bool endpoints_probe(Endpoints *endpoints, const char *lease, GError **error);

/* Waits until the probe is done, or @milliseconds after the first began, and takes the results.
 * Each Endpoint then has a model, even if this fails. */
bool endpoints_collect(Endpoints *endpoints, int milliseconds, GError **error);

/* The result for the Endpoint at @index, or NULL if it is older than the first probe. */
const json_t *endpoints_result(const Endpoints *endpoints, unsigned index);

/* Before the command starts, and after it has ended: a model's context shows only once it is
 * loaded. */
void endpoints_warn(Endpoints *endpoints);
void endpoints_warn_afterwards(Endpoints *endpoints);
