/* The files of a Policy that the user asks for, or asks to have kept out. */
#pragma once

#include "jail/jail.h"
#include "launcher/config/request.h"

/* Resolves the mounts into @launch, and counts the writable ones as exposed. Call it before any
 * program is looked for. */
bool mounts_resolve(Launch *launch, GError **error);

/* Grants them, and adds what is read-only or denied. */
bool mounts_compose(Policy *policy, const Launch *launch, GError **error);

/* How closely the guard looks at the project. */
ScanLevel mounts_project_scan_level(const Launch *launch);

/* The file mode "permissive". The last creates the folders that are to be hidden or locked, which
 * only those that exist can be. */
bool home_is_writable(const Launch *launch);
void home_compose(Policy *policy, const Launch *launch);
bool home_prepare(const Places *places, GError **error);
/* For a dry run, in place of that. */
void home_assume_prepared(Policy *policy, const Places *places);

/* The places where the user keeps credentials, and sockets that would act for a Jail. The caller
 * owns the real paths. */
GStrv stores_list(const Places *places);

/* Masks those, the logins of the agents that the user has defined, and the package managers'
 * settings, under whatever grant they turn out to lie. */
void stores_compose(Policy *policy, const Launch *launch);

/* Adds filesystem.devices. */
bool devices_compose(Policy *policy, const Launch *launch, GError **error);

/* Gives the launch a guard, and tells that what to report. */
void secrets_compose(Policy *policy, const Launch *launch);

/* Adds the user's rules for secrets, and says where the copies of /etc are kept. */
void secrets_filter_etc(Policy *policy, const Launch *launch);

/* Runs the user's scanner, if there is one, in a Jail of its own, and gives the guard its report.
 */
bool secrets_run_scanner(Policy *policy, Launch *launch, const JailPrograms *programs,
                         GError **error);

/* Instructions and skills, read-only, where the launch's agent looks for them. */
bool context_compose(Policy *policy, const Launch *launch, GError **error);

/* What an agent is told when the user tells it nothing. */
extern const char context_built_in[];
