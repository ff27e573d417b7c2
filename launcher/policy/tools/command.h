/* The programs of a launch: its command, its agent, the tools on PATH, and the limits on them. */
#pragma once

#include "jail/jail.h"
#include "launcher/config/request.h"

/* If @is_agent, the command is the launch's agent, which must be installed. Call it once the Policy
 * has its arguments and its environment. @bubblewrap is for the Jails within. */
bool command_compose(Policy *policy, const Launch *launch, bool is_agent, const char *bubblewrap,
                     GError **error);

/* The launch's agent, if it is installed where no Jail can write. The caller owns the path. */
char *command_find_agent(const Launch *launch);

/* mise, if the agent or its interpreter is one of its shims, which act on the project's files; or
 * NULL. The caller owns it. */
char *command_find_mise(const Launch *launch);

/* For an @agent that unpacks libraries. The second does so, if it is still to be done. */
void unpack_compose(Policy *policy, const Launch *launch, const char *agent);
bool unpack_run(Policy *policy, const Launch *launch, const JailPrograms *programs, GError **error);
