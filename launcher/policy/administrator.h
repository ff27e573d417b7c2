/* The administrator's policy for the agents: folders in /etc, which a Jail gets read-only. */
#pragma once

#include "launcher/config/request.h"

/* Grants the policy of the launch's agent; with nesting or with no agent, that of each one. Call it
 * after the agent's set-up: a file that @policy has among its texts is left to that. */
bool administrator_grant(Policy *policy, const Request *request, GError **error);

/* The files of @agent's policy, as in a Setup's "managed"; or NULL with @error set. It refuses one
 * that a Jail could have written. The caller owns them. */
GPtrArray *administrator_list(const Request *request, const Agent *agent, GError **error);
