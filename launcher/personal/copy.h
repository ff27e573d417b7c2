/* The copy of an agent's set-up, which its Jails get read-only. It has each item of an Inventory
 * below its whole real path. A file that holds a secret is a link to one that cannot be opened.
 *
 * In the Ledger's folder, files/ is the copy, and "stamp" has, each with a NUL after it: what the
 * copy was made by, the Inventory's summary, and the entries of its stamp. Launches share the copy,
 * and one that finds it out of date brings it up to date in place. */
#pragma once

#include "launcher/config/settings.h"
#include "launcher/personal/inventory.h"

/* Where the copy is outside. The caller owns it. */
char *copy_folder(const Places *places, const Agent *agent);

/* The summary of the Inventory that the copy was last made from, or NULL. Sets @is_current. The
 * caller owns the result. */
json_t *copy_find(const Places *places, const Agent *agent, const Config *user, bool *is_current);

/* Keeps other launches from changing the copy, until the result is closed. */
int copy_lock(const Places *places, const Agent *agent, GError **error);

/* Adds the secrets that it finds to the summary's lacks. If @is_dry, that is all that it does.
 * Fails with ERROR_STALE if a file is no longer as @inventory has it. */
bool copy_update(Inventory *inventory, const Config *user, bool is_dry, GError **error);

/* Has the next launch take a new Inventory for the Ledger @name. */
void copy_expire(const Places *places, const char *name);
