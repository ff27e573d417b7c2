/* What the broker answers. Requests come from the user's own unjailed processes, and are checked
 * all the same. Any of them may be sent twice, when a broker dies before it has answered.
 *
 *   op        request                                  reply
 *   launch    project {repository, name, and origin    project, account, launch directory,
 * keyFiles; if it has moved}, agent, pid, dry; to    unless dry: lease and its descriptor, select
 * an Account also credentialFile,   then liveDirectory and cutOff, or named, permitted, declared
 * the vault's API key as the secret rejoin    lease, name, agent, credentialFile; the
 * liveDirectory, and the Lease's descriptor lost live directory as the descriptor release   lease
 *   settle    (seals every live login)
 *   launches                                           launches
 *   projects  forget, or nothing                       projects, launches
 *   add       account; an API key as the secret        created
 *   declare   declared
 *   list                                               accounts, default
 *   show      name                                     accounts, default
 *   default   name, or null to clear it
 *   seal      name, sealed                             running
 *   remove    name, confirmed                          kept, if it has logins still
 *   import    name, agent; the login as the secret
 *   logout    name, agent
 *   generations  name                                  generations
 *   restore   name, agent, generation or none          generation
 *   vault                                              source, id, recipe, locked, records,
 *                                                      pending, unsaved
 *   unlock    the key as the secret
 *   lock
 *   rekey     from (an id), source, recipe; the new key as the secret, unless it is for a file
 *   probe     ports; the lease that uses them, if any  asked; a descriptor, as in probes.h
 *   endpoints ports                                    results, each with its launches
 *   status                                             pid, version, protocol, leases, runtime
 *   stop
 *
 * A refusal has "locked": true if the request would succeed with the vault's key.
 */
#pragma once

#include "broker/lease.h"
#include "broker/probes.h"
#include "broker/wire.h"

typedef struct {
    Store store;
    Logins *logins;
    Leases *leases;
    Probes *probes;
    char *runtime;
    GMainLoop *loop;
    GHashTable *uses; /* an Account's name to its last use, where that is not in the registry yet */
} Broker;

/* The reply to @request, which may be a refusal. The caller owns it. */
Message *broker_answer(Broker *broker, const Message *request);

/* A refusal that says @text. The caller owns it. */
Message *broker_refusal(const char *text);

void broker_save_uses(Broker *broker);

/* Does what can wait, and tries failed seals again. Returns whether the broker is still needed. */
bool broker_tidy(Broker *broker);
