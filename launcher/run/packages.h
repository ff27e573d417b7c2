/* The files that a launch creates for package managers, and their part of the closing report. A
 * Jail can write all of these places, so no link is followed. */
#pragma once

#include "launcher/policy/packages/packages.h"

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
