/* Where one user's broker lives, and how it is started.
 *
 * The lock and a link to the socket lie beside the registry, so that logins with different runtime
 * directories find the same broker. Whoever wins the lock starts
 *
 *     slop-broker STATE RUNTIME VAULT_KEY INSPECTOR PROBER
 *
 * and hands it the lock. The broker writes BROKER_READY, or why it failed, to its standard output.
 */
#pragma once

#define BROKER_REGISTRY "registry.db"
#define BROKER_LOCK "broker.lock"
#define BROKER_LOG "broker.log"
#define BROKER_SOCKET "broker.sock"

#define BROKER_ARGUMENTS 5
#define BROKER_LOCK_FD 3
#define BROKER_READY "ready"
#define BROKER_DRY "--dry" /* see main.c */

typedef struct {
    const char *program;
    const char *state;
    const char *runtime;
    const char *vault_key;
    const char *inspector; /* see vault_judge */
    const char *prober;    /* see probes.h */
} BrokerPaths;
