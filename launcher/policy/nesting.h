/* Nesting, from the outer launch (nesting.c) and from the inner one (inner.c); see session/inner.h.
 */
#pragma once

#include "launcher/session/session.h"

/* Leaves the inherited configuration. Call it last. */
bool inherited_compose(Policy *policy, const Request *request, const Session *session,
                       const char *bubblewrap, GError **error);

/* Refuses a writable folder that holds slop's own files, if the Jail may nest. */
bool nesting_check_grants(const Policy *policy, const Places *places, GError **error);

/* In place of a Sandbox and a guard. Refuses what the outer Jail's cannot give. */
bool inner_compose(Policy *policy, const Request *request, const Session *session, GError **error);

/* An inner Jail has no guard. Whether the outer one does not guard @project's repository either, so
 * that its hooks and its config are locked. */
bool inner_locks_git(const Project *project);
