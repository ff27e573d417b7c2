/* All that a running broker holds, which the handlers of its requests share. */
#pragma once

#include "broker/lease.h"
#include "broker/paths.h"
#include "broker/probes.h"
#include "broker/wire.h"

typedef struct {
    Vault vault;
    Logins *logins; /* NULL if it is dry, like the next */
    char *runtime;
    Leases *leases;
    Prober *prober;
    GMainLoop *loop;
    GHashTable *uses; /* an Account's name to its last use, where that is not in the registry yet */
} Broker;

/* A dry one has a copy of the registry in memory, and no key, no Leases and no runtime directory.
 * @paths must outlive @broker, which is to be closed even if this fails. */
bool broker_open(Broker *broker, const BrokerPaths *paths, bool is_dry, GError **error);
void broker_close(Broker *broker);

void broker_save_uses(Broker *broker);

/* Does what can wait, and tries again to save logins. Returns whether the broker is still needed.
 */
bool broker_tidy(Broker *broker);
