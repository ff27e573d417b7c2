/* Side jails: short Jails before the launch's own, with the tools on PATH, and no credential or
 * network. Each has only the files that its job needs. What one says on standard error is dropped.
 */
#pragma once

#include "jail/jail.h"
#include "launcher/session/session.h"

/* Runs the user's secret scanner, if there is one, and sets @findings to its report. */
bool side_jail_scan(const Policy *policy, const Request *request, const JailPrograms *programs,
                    int *findings, GError **error);

/* Lets the agent unpack its libraries, if @policy grants them and that is still to be done. */
bool side_jail_unpack(const Policy *policy, const Request *request, const Session *session,
                      const JailPrograms *programs, GError **error);

/* A memfd with what slop-conversations writes for opencode's @database and @id, which may be NULL;
 * or -1. The caller owns it. */
int side_jail_export(const Policy *policy, const Request *request, const JailPrograms *programs,
                     const char *database, const char *id);

/* Has opencode add the conversation in @exported to its database in the real @folder. */
bool side_jail_import(const Policy *policy, const Request *request, const Session *session,
                      const JailPrograms *programs, const char *folder, int exported,
                      GError **error);
