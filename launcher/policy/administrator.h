/* The administrator's policy for the agents: folders in /etc, which a Jail gets read-only. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/request.h"

/* Grants the policy of the launch's agent; with nesting or with no agent, that of each one. Call it
 * after the agent's set-up: a file that @policy has among its texts is left to that. */
bool administrator_grant(Policy *policy, const Request *request, GError **error);

/* The paths of the files in the policy of the launch's agent, as they are inside; or NULL with
 * @error set. The caller owns them. */
GPtrArray *administrator_list(const Request *request, GError **error);

/* The text of one of those, less a byte order mark; empty if there is no such file. The caller owns
 * it. */
char *administrator_read(const Request *request, const char *path, GError **error);
