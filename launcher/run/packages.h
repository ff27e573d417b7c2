/* The package managers' part of the closing report. A Jail can write all that this reads. */
#pragma once

#include "launcher/policy/packages/packages.h"

/* Says what the defaults have changed, once the Jail has ended. */
void packages_report(const Policy *policy, const Request *request, const State *state,
                     const Mirrors *mirrors);
