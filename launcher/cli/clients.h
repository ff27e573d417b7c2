/* The part of slop accounts that is about accountSettings. */
#pragma once

#include "launcher/cli/call.h"

/* The real paths that --folder names, if they can all be bound to the Account @name; or NULL. It
 * changes nothing. The caller owns them. */
GStrv clients_check_folders(const Call *call, const char *name, GError **error);

/* Binds those, once the Account exists. */
bool clients_bind(const Call *call, const char *name, char *const *paths, GError **error);

/* Adds "folders" to the objects of @accounts that have an entry, and "chosenBy" to the one that is
 * selected here. */
void clients_describe(const Call *call, json_t *accounts);

/* Says what becomes of the entry of an Account that was removed. */
void clients_tell_removal(const Call *call, const char *name);

int verb_accounts_which(const Call *call, GError **error);
