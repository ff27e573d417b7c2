/* Package managers in a Jail: the user's mirrors, and the supply-chain defaults. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/request.h"

/* Call it before the user's own variables are set, which override these. */
void packages_set_variables(Policy *policy, const Launch *launch);

/* Gives them their files. Call it once the variables, grants, links and hosts are there. */
void packages_compose(Policy *policy, const Launch *launch);

/* In a writable home, makes the empty files and folders that the managers' settings are mounted
 * on. Call it before the plan is made, and not in a dry run. */
bool packages_make_mount_points(const Policy *policy, const Launch *launch, GError **error);

/* Call it once the launch's state directory exists. */
void packages_prepare(Policy *policy, const Launch *launch);

/* Says what the defaults have changed, once the Jail has ended. */
void packages_report(const Policy *policy, const Launch *launch);
