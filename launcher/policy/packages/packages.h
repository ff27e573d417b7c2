/* Package managers in a Jail: the user's mirrors (mirrors.h), and the supply-chain defaults
 * (supply-chain.c). This only adds to a Policy; run/ creates and reports. */
#pragma once

#include "launcher/policy/packages/mirrors.h"
#include "launcher/session/session.h"

#define PACKAGES_PNPM_STORE "pnpm-store" /* in the cache */

/* Call it before the user's own variables are set, which override these. */
void packages_set_variables(Policy *policy, const Request *request, Mirrors *mirrors);

/* Gives them their files. Call it once the variables, grants, links and hosts are there. */
void packages_compose(Policy *policy, const Request *request, const Session *session,
                      Mirrors *mirrors);

/* Safer defaults for package managers: no dependency's install script, and no release that is days
 * old. They guard an agent that means well from a package that does not; a Jail can undo them. */
#define supply_chain_is_on(request) (SETTING((request)->settings, supply_chain) != SWITCH_OFF)

/* Call it before the user's own variables are set, which override these. */
void supply_chain_set_variables(Policy *policy, const Request *request, Mirrors *mirrors);

/* Puts the rest under the user's own settings in the launch's Mirrors, and slop-packages in its
 * places. Call it once the variables are there. */
void supply_chain_compose(Policy *policy, const Request *request, const State *state,
                          Mirrors *mirrors);

/* The last step of that: the guard's hints for managers that are started past the wrapper. */
void unwrapped_add_hints(Policy *policy);
