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
#define BROKER_DRY "--dry" /* see dry.h */

typedef struct {
    const char *program;
    const char *state;
    const char *runtime;
    const char *vault_key;
    const char *inspector; /* see verdict.h */
    const char *prober;    /* see probes.h */
} BrokerPaths;

static inline BrokerPaths
paths_from_arguments(char **arguments)
{
    return (BrokerPaths){.state = arguments[0],
                         .runtime = arguments[1],
                         .vault_key = arguments[2],
                         .inspector = arguments[3],
                         .prober = arguments[4]};
}
