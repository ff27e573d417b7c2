/* Which Account a launch runs under. */
#pragma once

#include "accounts/registry.h"

typedef struct {
    /* The first of --account, NIX_SLOP_DEV_ACCOUNT and the defaultAccount keys; NULL if none. */
    const char *named;
    /* The names that the configuration limits this launch to; NULL if it sets no limit. */
    GHashTable *permitted;
} Selection;

/* Sets @account, which the caller owns, to the chosen Account, or to NULL for the shared login.
 * Refuses a name that is unknown or not permitted, and no name at all once Accounts exist. */
bool account_select(Registry *registry, const Selection *wanted, Account **account, GError **error);
