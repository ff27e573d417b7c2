/* Which Account a launch runs under. */
#pragma once

#include "accounts/registry.h"

/* Sets @account, which the caller owns, to the chosen Account, or to NULL for the shared login.
 * @named is the first of --account, NIX_SLOP_DEV_ACCOUNT and the defaultAccount keys, and
 * @permitted has the names that the configuration limits this launch to; either may be NULL.
 * Refuses a name that is unknown or not permitted, and no name at all once Accounts exist. */
bool account_select(Registry *registry, const char *named, GHashTable *permitted, Account **account,
                    GError **error);
