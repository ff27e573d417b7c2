/* Changes to a login that the vault cannot take yet, because it is locked or its registry cannot be
 * written. They wait on the disk, encrypted to the vault's public key, in slop's state directory:
 *
 *     pending/KEY@ACCOUNT@AGENT@good    the newest usable login; see vault/key.h
 *     pending/KEY@ACCOUNT@AGENT@last    what came after it, if anything; empty for a logout
 *     pending/ACCOUNT@AGENT             an empty file, while that login is live
 *     pending/reserve                   room for one of the first two on a full disk
 *
 * KEY is the start of the public key: what was meant for another vault is left alone. A file's time
 * is the change's. A pending change is newer than the vault's, so take it in before each use of
 * that.
 *
 * A NULL @account or @agent stands for any. */
#pragma once

#include "broker/vault.h"

/* Keeps @secret, or a logout if it is NULL. Returns whether it is on the disk. */
bool pending_put(Vault *vault, const char *account, const char *agent, const Secret *secret,
                 gint64 written_at);

/* Moves them into the vault. That takes the key only if there are any. */
bool pending_take_in(Vault *vault, const char *account, const char *agent, GError **error);

/* When the newest was written, or 0. */
gint64 pending_written_at(Vault *vault, const char *account, const char *agent);

/* A JSON array of "ACCOUNT@AGENT", which the caller owns. */
json_t *pending_list(Vault *vault, const char *account);

void pending_discard(Vault *vault, const char *account);

/* Notes that the login @name, "ACCOUNT@AGENT", is live, and prepares for pending_put. Returns false
 * if it was noted already: the live file was then lost before its last reading. */
bool pending_open(Vault *vault, const char *name);
void pending_close(Vault *vault, const char *name);
