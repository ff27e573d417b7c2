/* Side jails: short Jails before the launch's own, with the tools on PATH, and no project, state,
 * credential, input or network. What one says on standard error is dropped. */
#pragma once

#include "jail/jail.h"
#include "launcher/session/session.h"

/* Runs the user's secret scanner, if there is one, and sets @findings to its report. */
bool side_jail_scan(const Policy *policy, const Request *request, const JailPrograms *programs,
                    int *findings, GError **error);

/* Lets the agent unpack its libraries, if @policy grants them and that is still to be done. */
bool side_jail_unpack(const Policy *policy, const Request *request, const Session *session,
                      const JailPrograms *programs, GError **error);
