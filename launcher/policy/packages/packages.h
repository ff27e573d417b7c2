/* Package managers in a Jail: the user's mirrors (mirrors.h), and the supply-chain defaults
 * (supply-chain.h). This only adds to a Policy; run/packages.h creates and reports. */
#pragma once

#include "launcher/policy/packages/mirrors.h"
#include "launcher/session/session.h"

#define PACKAGES_PNPM_STORE "pnpm-store" /* in the cache */

/* Call it before the user's own variables are set, which override these. */
void packages_set_variables(Policy *policy, const Request *request, Mirrors *mirrors);

/* Gives them their files. Call it once the variables, grants, links and hosts are there. */
void packages_compose(Policy *policy, const Request *request, const Session *session,
                      Mirrors *mirrors);
