/* The broker's runtime directory, on a memory filesystem:
 *
 *     broker.sock
 *     leases/ID                         see lease.h
 *     logins/ACCOUNT@AGENT/live/        see login.h
 *     gates/                            the launches' own; see jail/policy/launch-dir.h
 */
#pragma once

#include "broker/paths.h"
#include "broker/wire.h"

#define RUNTIME_LEASES "leases"
#define RUNTIME_LOGINS "logins"
#define RUNTIME_LAUNCH_DIRS "gates"

/* The directory to use, created and checked: the one that an earlier broker left Leases or logins
 * in, else the paths's. The caller owns the path. */
char *runtime_prepare(const BrokerPaths *paths, GError **error);

/* A listening socket in @runtime, linked to from the state directory; or -1. */
int runtime_listen(const BrokerPaths *paths, const char *runtime, GError **error);

/* Removes the socket, and whatever is empty. */
void runtime_leave(const BrokerPaths *paths, const char *runtime);
