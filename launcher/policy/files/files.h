/* The files of a Policy: what every launch hides and locks, and what the user asks for, or asks to
 * have kept out. */
#pragma once

#include "launcher/session/session.h"

/* Hides what is slop's, and grants the project, the state directory and the mounts. */
bool files_compose(Policy *policy, const Request *request, const Session *session, GError **error);

/* Its part that grants the mounts, and adds what is read-only or denied. */
bool mounts_compose(Policy *policy, const Request *request, const Session *session, GError **error);

/* For a grant to a running launch: adds the mounts of @request to its @policy, and what is to be
 * kept out by now, with these @key_files of Accounts. */
bool files_extend(Policy *policy, const GrantRequest *request, const Session *session,
                  const GPtrArray *key_files, GError **error);

/* Whether the project or a mount is the real @path, or lies in it. */
bool mounts_lie_in(const Request *request, const char *path);

/* How closely the guard looks at the project. */
ScanLevel mounts_project_scan_level(const Request *request);

/* The file mode "permissive": the user's own home, writable, less what no Jail may have. */
bool home_is_writable(const Request *request);
/* For a dry run, in place of prepare_protected; see run/prepare.h. */
void home_assume_prepared(Policy *policy, const Places *places);

/* The first grant that has @path inside, and the first through which the Jail can write the user's
 * @real path; or NULL. */
const Grant *grants_find_target(const Policy *policy, const char *path);
const Grant *grants_find_writable(const Policy *policy, const char *real);

/* Adds filesystem.devices. */
bool devices_compose(Policy *policy, const Request *request, GError **error);

/* Gives the launch a guard, and tells that what to report. */
void secrets_compose(Policy *policy, const Request *request);

/* Adds the user's rules for secrets, and says where the copies of /etc are kept. */
void secrets_filter_etc(Policy *policy, const Request *request);

/* Instructions and skills, read-only, where the launch's agent looks for them. The @users own
 * instructions, which may be NULL, come first. */
bool context_compose(Policy *policy, const Request *request, const Session *session,
                     const GString *users, GError **error);

/* What an agent is told when the user tells it nothing. */
extern const char context_built_in[];
