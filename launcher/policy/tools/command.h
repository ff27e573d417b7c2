/* The programs of a launch: its command, its agent, the tools on PATH, and the limits on them. */
#pragma once

#include "launcher/session/session.h"

/* Inside, the libraries that the agent has unpacked; see run/side-jail.h. */
#define UNPACKED_PATH "/run/slop/unpacked"

/* If @is_agent, the command is the launch's agent, which must be installed. Call it once the Policy
 * has its arguments and its environment. @bubblewrap is for the Jails within. */
bool command_compose(Policy *policy, const Request *request, const Session *session, bool is_agent,
                     const char *bubblewrap, GError **error);

/* The launch's agent, if it is installed where no Jail can write. The caller owns the path. */
char *command_find_agent(const Request *request, const Session *session);

/* mise, if the agent or its interpreter is one of its shims, which act on the project's files; or
 * NULL. The caller owns it. */
char *command_find_mise(const Request *request, const Session *session);
