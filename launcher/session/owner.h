/* What a launch does about the owner of its login; see accounts/owner.h. Each of these does nothing
 * for a Session that has no owners. */
#pragma once

#include "launcher/session/session.h"

/* If somebody else has logged in since, asks whether to go on as them. Without a terminal, refuses.
 * A dry run warns. */
bool owner_confirm(Session *session, const Request *request, GError **error);

/* Once the Lease is released: tells the broker the address that the agent has recorded, and the
 * user if the owner has changed. @before is the Session's owners at its start. A new login from a
 * slop accounts login that @has_succeeded is accepted. */
bool owner_report(Session *session, const Request *request, const json_t *before,
                  bool has_succeeded, GError **error);

/* Tells the broker the address in @agent's owner_file at the real @path, which a Jail may have
 * written, and which @is_sure to be of the present login. Returns the owners, which the caller
 * owns, or NULL if that has none. */
json_t *owner_label(const Places *places, const char *account, const Agent *agent, const char *path,
                    bool is_sure);

/* For people, from owner_to_json's @owner: "kim@acme.example (Acme)", or NULL. The caller owns it.
 */
char *owner_describe(const json_t *owner);
