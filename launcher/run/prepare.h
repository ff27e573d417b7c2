/* The folders and files that a launch creates before its Jail starts. A Jail has written all that
 * is in a state directory and its cache, so no link is followed there, and nothing is parsed here.
 */
#pragma once

#include "launcher/policy/packages/packages.h"

/* Only what exists can be hidden or locked. So call this before the Policy is composed. */
bool prepare_protected(const Request *request, const Session *session, GError **error);

/* In a writable home, the empty files and folders that the package managers' settings are mounted
 * on. Call it before the plan is made. */
bool prepare_home(const Policy *policy, const Mirrors *mirrors, GError **error);

/* The state directory, with the caches and the mount points that @policy has in it. */
bool prepare_state(const Policy *policy, const Request *request, const Session *session,
                   GError **error);

/* Then what tools and package managers need in its cache. */
void prepare_cache(const Policy *policy, const Request *request, const Session *session,
                   const Mirrors *mirrors);
