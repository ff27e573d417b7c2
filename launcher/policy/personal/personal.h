/* The user's own set-up in a Policy. It takes two steps: between them, the agent's set_up takes out
 * of the settings what would outrank the Account; see agents/setup.h. */
#pragma once

#include "launcher/personal/personal.h"
#include "launcher/session/session.h"

/* Whether more than the restrictions come along. */
bool personal_is_on(const Request *request);

/* The one in @all that is for the launch's agent, or NULL. */
Personal *personal_find(const GPtrArray *all, const Request *request);

/* Chooses the settings for this project, and returns the user's instructions, or NULL. The caller
 * owns them. Call it once @policy has what is denied. */
GString *personal_choose(Personal *personal, const Policy *policy, const Request *request,
                         const Session *session);

/* Grants the copies, and has slop-lay put the settings in place. @hosts are those in force. */
void personal_compose(Policy *policy, const Request *request, const Session *session,
                      const GPtrArray *all, bool is_agent, const Whitelist *hosts);

/* Its part, in needs.c, that grants or names what the settings need: programs, hosts and secrets.
 */
void personal_meet_needs(Personal *personal, Policy *policy, const Request *request,
                         const Whitelist *hosts);

/* And in above.c, that brings the instructions from the folders above the project. */
void personal_bring_above(Personal *personal, Policy *policy, const Request *request);

/* Whether the Jail has @path: in the copy, in the system, or by a grant. */
bool personal_is_in_jail(const Personal *personal, const Policy *policy, const char *path);

/* Notes that the Jail lacks @what, and why, unless that is known. */
void personal_add_lack(Personal *personal, const char *what, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
