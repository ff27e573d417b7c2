/* The wrapper's part of uv's release age; uv-age.h says how the age is set.
 *
 * A project's indexes come before the user's file, so the age can be put before them only in a file
 * that takes the place of both. uv itself tells whether that file changes anything else. */
#pragma once

#include "launcher/cli/programs/packages/command.h"

/* Sets what the command does, and gives it the age if it has a topic. */
void uv_prepare(Cmdline *command);

/* Takes the age out of what uv has recorded, once it has ended with the wait @status. */
void uv_finish(const Cmdline *command, int status);

/* uv-lock.c has the rest.
 *
 * Options that admit the young releases in the lockfile and no later ones, or "". They leave out
 * the packages for which the @shown settings have a rule. The caller owns them. */
char *uv_lock_exempt(const Cmdline *command, const char *shown);

/* Diverts uv's writes to the lockfile, until uv_lock_clean. */
void uv_lock_divert(const Cmdline *command);

/* Makes what uv has written the lockfile, without the record of the command's exemptions. */
void uv_lock_clean(const Cmdline *command);

/* Takes the command's age out of the receipts, or `uv tool upgrade` would keep to it for ever. */
void uv_lock_clean_receipts(const Cmdline *command);

/* Whether the @check, a `uv sync --check`, passes. It is run only if something has changed since it
 * last did. */
bool uv_lock_is_synced(Cmdline check);
