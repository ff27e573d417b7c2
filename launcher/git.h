/* The project's git directory in a Jail. Hooks and config make the host's git run programs, so they
 * are read-only there, and the directory that holds them cannot be moved. */
#pragma once

#include "accounts/project.h"
#include "jail/policy.h"

/* Creates an empty hooks directory or config file where one is missing, as git init would have:
 * only what exists can be made read-only. */
bool git_prepare(const Project *project, GError **error);

/* Adds the grant and the locks to @policy. Warns of what cannot be locked. */
void git_guard(Policy *policy, const Project *project);
