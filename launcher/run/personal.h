/* The user's own set-up around a launch: loading it, asking to approve a change, keeping the record
 * of what a Jail can write (see personal/ledger.h), and naming what it lacks. */
#pragma once

#include "launcher/policy/git/settings.h"
#include "launcher/policy/personal/personal.h"

/* The Personals that a launch needs: its agent's, or with nesting all. It also approves, or asks
 * about, the settings in @git, which may be NULL. The caller owns the result. */
GPtrArray *personal_load_all(const Request *request, const GitSettings *git, GError **error);

/* Call the first before the Jail can write the real @folder, and the second once it has ended. */
bool personal_note_writer(const Places *places, const char *folder, GError **error);
void personal_settle(const Places *places);

/* Brings the copies that have the real @path up to date, for the launches that run. */
bool personal_update(const Places *places, const Options *options, const TrustPrompt *prompt,
                     const char *path, GError **error);

/* Says what @personal lacks, if that has not been said for this project. */
void personal_tell_lacks(const Personal *personal, const Request *request);

/* Shows and approves all changes, and lets the set-up lead to the real @paths. Returns whether
 * there was anything to do, or false with @error set. */
bool personal_approve_all(const Places *places, const GPtrArray *paths, GError **error);
