/* What uv records: a project's uv.lock, and a tool's receipt.
 *
 * uv holds a locked release to the age too whenever it locks again, so one that is young is
 * exempted. uv writes that exemption into the lockfile, where it must not be at any instant at
 * which the Jail could be killed. So uv's write is diverted. The wrapper holds a lease on uv.lock,
 * and the kernel stops uv as it opens the file to write. The wrapper puts a copy in the file's
 * place and lets go, so uv writes to a file that has no name any more. What it wrote, less the
 * exemption, replaces uv.lock once uv has ended.
 *
 * Where no lease is to be had, as on NFS, uv writes uv.lock itself, and that is cleaned afterwards.
 * If that never happens, the closing report says so, and the next uv under the wrapper mends it. */
#pragma once

#include "launcher/policy/packages/inside/command.h"

/* Options that admit the young releases in the lockfile and no later ones, or "". They leave out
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
