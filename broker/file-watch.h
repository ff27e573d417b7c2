/* The files that make a broker the broker: its lock, registry, socket and runtime folders. When
 * one is removed or replaced, as at a logout or when a backup is restored, the broker must leave,
 * so that the next launch can start one that stands on the new ones. */
#pragma once

#include "broker/paths.h"
#include "broker/wire.h"

typedef struct Footing Footing;

/* Quits @loop when one of the files is lost. */
Footing *footing_new(const BrokerSite *site, const char *runtime, GMainLoop *loop, GError **error);
void footing_free(Footing *footing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Footing, footing_free)

/* Whether the lock's path now names another broker's lock. */
bool footing_is_taken(const Footing *footing);
