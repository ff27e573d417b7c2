/* Package managers in a Jail: the user's mirrors (mirrors.h), and the supply-chain defaults
 * (supply-chain.h). This only adds to a Policy; run/packages.h creates and reports. */
#pragma once

#include "jail/policy.h"
#include "launcher/policy/packages/mirrors.h"
#include "launcher/session/session.h"

#define PACKAGES_PNPM_STORE "pnpm-store" /* in the cache */

/* Call it before the user's own variables are set, which override these. */
void packages_set_variables(Policy *policy, const Request *request, Mirrors *mirrors);

/* Gives them their files. Call it once the variables, grants, links and hosts are there. */
void packages_compose(Policy *policy, const Request *request, const Session *session,
                      Mirrors *mirrors);

/* In a writable home, makes the empty files and folders that the managers' settings are mounted
 * on. Call it before the plan is made, and not in a dry run. */
bool packages_make_mount_points(const Policy *policy, const Request *request, Mirrors *mirrors,
                                GError **error);

/* Call it once the launch's state directory exists. */
void packages_prepare(const Policy *policy, const Request *request, const Session *session,
                      Mirrors *mirrors);

/* Says what the defaults have changed, once the Jail has ended. */
void packages_report(const Policy *policy, const Request *request, const State *state,
                     const Mirrors *mirrors);
