/* The keys tools.only and tools.blocked, as a Policy's programs and as words for the agent. */
#pragma once

#include "launcher/config/request.h"
#include "launcher/host/toolchain.h"

#define LANDLOCK_VERSION_NEEDED 2 /* for tools.only; Linux 5.19 has it */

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

/* Its parts. The first returns the real folders where a Jail finds programs. */
GPtrArray *tools_list_folders(const Toolchain *toolchain);
bool tools_block(const Settings *settings, const char *name);
void only_compose(const Toolchain *toolchain, const Settings *settings, const char *const *needed);
void blocked_compose(const Toolchain *toolchain, const Settings *settings);
void words_compose(Policy *policy, const Settings *settings);
/* Puts a refusal at the front of PATH, in the place of @name. */
void words_refuse(Policy *policy, const char *name);
