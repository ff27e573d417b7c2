/* Safer defaults for package managers: no install scripts, and no release that is days old. They
 * guard an agent that means well from a package that does not; a Jail can undo them. */
#pragma once

#include "jail/policy.h"
#include "launcher/exposure.h"

/* Call it before the user's own variables are set, which override these. */
void supply_chain_set_variables(Policy *policy, Exposure *exposure);

/* For the managers that no variable can tell safely. Call it once the variables, grants and links
 * are there. @state is the launch's own directory. */
void supply_chain_add_files(Policy *policy, const char *state);
