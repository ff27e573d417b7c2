/* Calls the set_up of a launch's agent with the facts of the launch; see agents/setup.h. If that
 * names files to check, slop-preflight takes the agent's place, and starts it once they pass. */
#pragma once

#include "launcher/personal/personal.h"
#include "launcher/session/session.h"

/* Also links its login, and opens the Endpoints' ports. Call it once @policy has the key.
 * @personal may be NULL. */
bool setup_agent(Policy *policy, const Request *request, const Session *session, Personal *personal,
                 bool is_agent, GError **error);

/* The program that the command is in the end. The caller owns the path. */
char *setup_program(const Policy *policy);
