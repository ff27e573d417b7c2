/* Maven goes on to Central when a repository of the user's fails, and so would name the company's
 * packages there, and take a stranger's of the same name. */
#pragma once

#include "jail/policy.h"

/* If a repository in Maven's @settings is bound to fail in the Jail, makes it Central's mirror too.
 * Call it once @policy has its hosts. */
void central_divert(json_t *settings, Policy *policy, const char *project);
