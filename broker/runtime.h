/* The broker's runtime directory, on a memory filesystem:
 *
 *     broker.sock
 *     leases/ID                         see lease.h
 *     logins/ACCOUNT@AGENT/live/        see live.h
 *     gates/                            the launches' own; see jail/policy/launch-dir.h
 */
#pragma once

#include "broker/paths.h"
#include "broker/wire.h"

#define RUNTIME_LEASES "leases"
#define RUNTIME_LOGINS "logins"
#define RUNTIME_LAUNCH_DIRS "gates"

/* The directory to use, created and checked: the one that an earlier broker left Leases or logins
 * in, else the one in @paths. The caller owns the path. */
char *runtime_prepare(const BrokerPaths *paths, GError **error);

/* A listening socket in @runtime, linked to from the state directory; or -1. */
int runtime_listen(const BrokerPaths *paths, const char *runtime, GError **error);

/* Quits @loop when the broker's lock, registry, socket or runtime folders are removed or replaced,
 * as at a logout or when a backup is restored. The next launch then starts a broker on the new
 * ones. The watch lasts as long as this process. */
bool runtime_watch(const BrokerPaths *paths, const char *runtime, GMainLoop *loop, GError **error);

/* After runtime_watch: removes the socket and whatever is empty, unless the lock's path now names
 * another broker's lock. */
void runtime_leave(const char *runtime);
