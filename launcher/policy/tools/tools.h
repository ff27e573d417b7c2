/* The programs of a launch: its command, its agent and the tools on PATH (command.c), and the
 * limits that tools.only and tools.blocked put on them (tools.c). */
#pragma once

#include "launcher/host/toolchain.h"
#include "launcher/session/session.h"

#define LANDLOCK_VERSION_NEEDED 2 /* for tools.only; Linux 5.19 has it */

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

/* Whether the first @name on PATH is a link to slop. */
bool command_is_slop(const char *name);

/* Whether some layer sets tools.only. */
bool tools_are_limited(const Settings *settings);

/* Whether the program called @name may run, as far as its name decides that. */
bool tools_permit(const Settings *settings, const char *name);

/* The entries that every tools.only has, less the blocked ones. The caller owns the array. */
GPtrArray *tools_list_only(const Settings *settings);

/* Call it once the Policy has its environment and its program. @needed are the paths of programs
 * that run whatever tools.only says, and then NULL. */
bool tools_compose(const Toolchain *toolchain, const Request *request, const char *const *needed,
                   GError **error);

/* Puts @program at the front of PATH, in the place of @name. */
void tools_put_on_path(Policy *policy, const char *name, const char *program);

/* The key tools.podman. Call it once the Policy has its files, its environment and its Sandbox. */
bool podman_compose(Policy *policy, const Request *request, const Session *session, GError **error);
