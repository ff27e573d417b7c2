/* Claude Code's background sessions. They run under a daemon in the Jail, which would end with the
 * command, and no other launch can reach them. So one process holds the Jail open until they have
 * finished or need the user, and says what has become of each. See jail/init/main.c. */
#pragma once

#include <stdbool.h>

/* Starts that process, for the agent that this one is about to become. @program is the agent, with
 * its @arguments, and @command is how the user launches it. Returns a pidfd, or -1 with errno set.
 * SIGTERM ends the wait. */
int background_start(const char *program, const char *command, const char *const *arguments);

/* For a Jail whose command is not the agent: whether any process of @program still runs. Only one
 * process of a Jail at a time is told yes. */
bool background_goes_on(const char *program);
