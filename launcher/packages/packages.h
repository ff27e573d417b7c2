/* Package managers in a Jail. */
#pragma once

#include "jail/policy.h"
#include "launcher/launch.h"

/* Call it before the user's own variables are set, which override these. */
void packages_set_variables(Policy *policy, const Launch *launch);

/* Gives them their files. Call it once the variables, grants and links are there. */
bool packages_compose(Policy *policy, const Launch *launch, GError **error);
