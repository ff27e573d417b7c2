/* Safer defaults for package managers: no dependency's install script, and no release that is days
 * old. They guard an agent that means well from a package that does not; a Jail can undo them. */
#pragma once

#include "accounts/state.h"
#include "launcher/config/request.h"
#include "launcher/policy/packages/mirrors.h"

#define supply_chain_is_on(request) (SETTING((request)->settings, supply_chain) != SWITCH_OFF)

/* Call it before the user's own variables are set, which override these. */
void supply_chain_set_variables(Policy *policy, const Request *request, Mirrors *mirrors);

/* Puts the rest under the user's own settings in the launch's Mirrors, and slop-packages in its
 * places. Call it once the variables are there. */
void supply_chain_compose(Policy *policy, const Request *request, const State *state,
                          Mirrors *mirrors);
