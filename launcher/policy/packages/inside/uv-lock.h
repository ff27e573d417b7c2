/* What uv records: a project's uv.lock, and a tool's receipt. uv holds a locked release to the age
 * too whenever it locks again, so one that is young is exempted. uv records that, and the record is
 * taken out again. */
#pragma once

#include "launcher/policy/packages/inside/command.h"

/* Options that admit the young releases in the lockfile and no later ones, or "". The caller owns
 * them. */
char *uv_lock_exempt(const Command *command);

/* Takes the record of the command's exemptions out of the lockfile. */
void uv_lock_clean(const Command *command);

/* Takes the command's age out of the receipts, or `uv tool upgrade` would keep to it for ever. */
void uv_lock_clean_receipts(const Command *command);

/* Whether the @check, a `uv sync --check`, passes. It is run only if something has changed since it
 * last did. */
bool uv_lock_is_synced(Command check);
