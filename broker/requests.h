/* What the broker answers. Requests come from the user's own unjailed processes, and are checked
 * all the same. Any of them may be sent twice, when a broker dies before it has answered.
 *
 *   op        request                                  reply
 *   launch    project {repository, name}, dry,         project, account, keyFiles in those folders;
 *             visible folders; to select an Account    unless dry: lease and its descriptor, then
 *             also agent, credentialFile, named,       liveDirectory, or the vault's API key as
 *             permitted, declared                      the secret
 *   release   lease
 *   add       account; an API key as the secret        created
 *   declare   declared
 *   list                                               accounts, default
 *   show      name                                     accounts, default
 *   default   name, or null to clear it
 *   remove    name
 *   status                                             pid, version, protocol, leases, runtime
 *   stop
 */
#pragma once

#include "broker/lease.h"
#include "broker/wire.h"

typedef struct {
    Store store;
    Logins *logins;
    Leases *leases;
    char *runtime;
    GMainLoop *loop;
} Broker;

/* The reply to @request, which may be a refusal. The caller owns it. */
Message *broker_answer(Broker *broker, const Message *request);

/* A refusal that says @text. The caller owns it. */
Message *broker_refusal(const char *text);
