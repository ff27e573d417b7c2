/* Live logins. While an Account has Leases for an agent, its login is one file in one directory
 * that all of those Jails share and write; each change is encrypted into the vault, as opaque
 * bytes. This module decides when; live.h has the files. What the vault cannot take yet waits on
 * the disk; see pending.h.
 *
 * An agent's MCP logins are a second live login, whose @agent has MCP_ENDING, and which lasts for
 * the same Leases. An API key has one too. It needs the vault's key only once it holds something.
 */
#pragma once

#include "broker/live.h"
#include "broker/vault.h"

typedef struct Logins Logins;

/* Takes over what an earlier broker left in @runtime. @vault must outlive the result. */
Logins *logins_new(Vault *vault, const char *runtime, GError **error);
/* Leaves the live files where they are. */
void logins_free(Logins *logins);

/* The shared directory of this login, filled from the vault unless it is live already. It lasts
 * until logins_settle closes it. Sets @was_cut_off if the one before it was never closed, so that
 * the vault may lack its last change. */
const char *logins_open(Logins *logins, const char *account, const char *agent, const char *file,
                        bool *was_cut_off, GError **error);

/* The same for a running launch whose shared directory, open as @lost, has lost its path. A newer
 * login in there is taken over. It needs no key. */
const char *logins_reopen(Logins *logins, const char *account, const char *agent, const char *file,
                          int lost, GError **error);

/* Saves the login and the agent's MCP logins now, if they are live. If @close, removes the live
 * file as well, unless it could not be saved; that is then tried again and again. An error says
 * what was kept. */
bool logins_settle(Logins *logins, const char *account, const char *agent, bool close,
                   GError **error);

/* Makes @content, or a logout if it is NULL, the current login: in the vault, and then in the live
 * file if there is one. */
bool logins_replace(Logins *logins, const char *account, const char *agent, const Secret *content,
                    GError **error);

/* Settles every login, and closes those of which @in_use says no. Only for those does a missing
 * file count as a logout. */
typedef bool LoginInUse(void *data, const char *account, const char *agent);
void logins_settle_all(Logins *logins, LoginInUse *in_use, void *data);

/* The owner of a live login that the vault has yet to get, which the caller owns; or NULL. */
char *logins_find_new_owner(Logins *logins, const char *account, const char *agent);

/* Whether @account, or for NULL any Account, has a live file. With no Lease, that is one that could
 * not be saved. */
bool logins_are_live(Logins *logins, const char *account);

/* A JSON array of "ACCOUNT@AGENT": the logins whose last change is only in memory. The caller owns
 * it. */
json_t *logins_list_unsaved(Logins *logins);

/* Removes an Account's live files and pending changes, and saves nothing. */
void logins_discard(Logins *logins, const char *account);
