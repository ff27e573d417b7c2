/* git in a Jail. The guard keeps it from being turned against the host; see
 * jail/guard/git/repositories.h. */
#pragma once

#include "launcher/policy/git/settings.h"
#include "launcher/session/session.h"

/* Grants the @project's git directory. Warns of what will not work. */
void git_grant(Policy *policy, const Project *project);

/* Gives the Jail the user's settings, and a git that passes over masks. Call it last. */
void git_equip(Policy *policy, const Request *request, const Session *session,
               const GitSettings *git);

/* Gives it anew what depends on its repositories, for a running Jail that is granted more. This
 * adds to the @policy's texts, links, grants, warnings and the guard's git_configs. */
void git_extend(Policy *policy, const Request *request, const GitSettings *git);
