/* Asking the broker, which must be this user's own. requests.h lists what may be asked. */
#pragma once

#include "broker/paths.h"
#include "broker/wire.h"

/* The code of a BROKER_ERROR that is no answer: a broker did not start, or was silent. */
#define BROKER_IS_ABSENT 2

/* The reply to @request, from a broker that is started if none runs. A refusal, like a fault,
 * gives NULL with @error set, to VAULT_LOCKED if the request needs the key. The caller owns the
 * reply. */
Message *broker_ask(const BrokerPaths *paths, const Message *request, GError **error);

/* The same for a request that is only a @body, which it takes. */
Message *broker_ask_json(const BrokerPaths *paths, json_t *body, GError **error);

/* While this is on, this process asks a broker of its own, which changes nothing; see main.c. */
void broker_set_dry(bool is_dry);

/* Sets @reply to the running broker's status, or to NULL if none runs. Starts nothing. */
bool broker_status(const BrokerPaths *paths, Message **reply, GError **error);

/* Returns once the broker that was running has left. */
bool broker_stop(const BrokerPaths *paths, bool *was_running, GError **error);
