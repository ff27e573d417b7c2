/* Deciding about a file that looks like a secret. It is masked, for good, unless
 *
 *   - the user has lifted that, with `slop unmask`;
 *   - the Jail wrote it;
 *   - git tracked it before it was ever masked: git would take the mask for a change.
 *
 * See masks.h for what the Jail is shown instead. */
#pragma once

#include "jail/guard/secrets/records.h"

void guard_secrets_init(Records *records);

/* @reason may be NULL, if only a record may speak of it. */
void secrets_consider(const char *path, const char *reason);

/* Whether the user has unmasked @path. For any thread. */
bool secrets_is_lifted(const char *path);

/* Considers what a scanner has reported, as gitleaks does, in the file @fd. */
void secrets_consider_findings(int fd);

/* Considers the recorded files in @tree that a scan has not met. If a masked one is missing, or
 * with @must_search, they are looked for in every folder. What is still missing is marked as away.
 */
void secrets_recall(const char *tree, bool must_search);

/* From here on, masks are mounted as they are decided on; so are those so far. */
void secrets_enforce(void);

/* Until that is called again, none is. A later mount above a mask would keep a copy of it. */
void secrets_hold_back(void);

/* How many files are masked in or below @folder. */
unsigned secrets_count(const char *folder);

/* Takes back the masks that were made since then for files that git has checked out. */
void secrets_note_index(void);

/* Another launch may have stored records. */
void secrets_note_records(void);

/* Stores the records, takes back the masks on what another launch's Jail wrote, and tells the
 * Jail and its git of the masks. Ends the guard if a mask cannot be stored. */
void secrets_settle(void);

void secrets_report_start(void);
void secrets_report_end(void);
