/* Safer defaults for package managers: no install scripts, and no release that is days old. */
#pragma once

#include "jail/policy.h"

/* Call it before the user's own variables are set, which override these. */
void supply_chain_compose(Policy *policy);
