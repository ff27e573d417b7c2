/* The files of a Policy that the user asks for, or asks to have kept out. */
#pragma once

#include "launcher/session/session.h"

/* Grants the mounts, and adds what is read-only or denied. */
bool mounts_compose(Policy *policy, const Request *request, const Session *session, GError **error);

/* How closely the guard looks at the project. */
ScanLevel mounts_project_scan_level(const Request *request);

/* The file mode "permissive". The last creates the folders that are to be hidden or locked, which
 * only those that exist can be. */
bool home_is_writable(const Request *request);
void home_compose(Policy *policy, const Request *request);
bool home_prepare(const Places *places, GError **error);
/* For a dry run, in place of that. */
void home_assume_prepared(Policy *policy, const Places *places);

/* Masks the logins of the agents that the user has defined, and the package managers' settings,
 * under whatever grant they turn out to lie. */
void mounts_mask_logins(Policy *policy, const Request *request, const Session *session);

/* Adds filesystem.devices. */
bool devices_compose(Policy *policy, const Request *request, GError **error);

/* Gives the launch a guard, and tells that what to report. */
void secrets_compose(Policy *policy, const Request *request);

/* Adds the user's rules for secrets, and says where the copies of /etc are kept. */
void secrets_filter_etc(Policy *policy, const Request *request);

/* Instructions and skills, read-only, where the launch's agent looks for them. */
bool context_compose(Policy *policy, const Request *request, const Session *session,
                     GError **error);

/* What an agent is told when the user tells it nothing. */
extern const char context_built_in[];
