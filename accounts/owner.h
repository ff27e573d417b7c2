/* Whose a login is. For each Account and agent the registry has two owners: the one that the user
 * has accepted, and that of the newest login which names one. They differ after a login as somebody
 * else inside a Jail. Both come from files that a Jail wrote, so this guards against a mistake, and
 * not against a Jail that lies.
 *
 * An owner is one line, "ID<tab>ADDRESS<tab>ORGANISATION", of which only the ID is compared. The
 * other two may be empty. An empty line is nobody. It is stored. */
#pragma once

#include "accounts/registry.h"

#define OWNER_SIZE_MAX 512 /* bytes */

/* Of a login that names nobody, in place of one whose owner the projects' states may still name. */
#define OWNER_UNNAMED "-\t\t"

/* Whether @line is an owner, in printable UTF-8. */
bool owner_is_valid(const char *line);
bool owner_equal(const char *a, const char *b);

/* Its "address" and "organisation", each text or null. The caller owns the object. */
json_t *owner_to_json(const char *line);

typedef struct {
    bool is_known; /* otherwise no login has been looked at, and the rest is NULL */
    char *accepted;
    char *current;
    char *provider; /* where the user has logged this agent in, if not at the Account's; or NULL */
    gint64 kept;    /* while the two differ, the accepted one's last generation; otherwise 0 */
    gint64 changes; /* how often one has replaced another */
} Owners;

void owners_clear(Owners *owners);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Owners, owners_clear)

bool owners_get(Registry *registry, const char *account, const char *agent, Owners *owners,
                GError **error);

/* Notes the owner @line of a login, before that is stored. The first is accepted. Nobody replaces
 * no one. */
bool owners_note(Registry *registry, const char *account, const char *agent, const char *line,
                 GError **error);

/* Gives the address and organisation in @line to whichever of the two has its ID, and lacks them.
 * If there is none yet, this is the first. If it is OWNER_UNNAMED, a line that @is_sure replaces
 * it. */
bool owners_label(Registry *registry, const char *account, const char *agent, const char *line,
                  bool is_sure, GError **error);

/* Makes @line, which may be nobody, both of them. */
bool owners_accept(Registry *registry, const char *account, const char *agent, const char *line,
                   GError **error);

/* NULL leaves it to the Account. */
bool owners_set_provider(Registry *registry, const char *account, const char *agent,
                         const char *provider, GError **error);
