/* The Host Whitelist. An entry is one of
 *
 *     example.com    *.example.com    192.0.2.7    192.0.2.0/24    2001:db8::/32    @npm
 *
 * with ":PORT" after it, and then brackets around IPv6, or else for ports 22, 80 and 443. A
 * wildcard stands for one label or more, and so not for example.com itself. An entry can deny
 * instead, which wins, and without a port holds for all. Entries are normalised here, once; the
 * names to match must be normal already: see host_name_is_normal. */
#pragma once

#include <glib.h>

#include "jail/policy/address.h"

#define WHITELIST_ENTRIES_MAX 10000
#define HOST_NAME_LENGTH_MAX 253

typedef struct {
    char *name; /* NULL for addresses; for a wildcard, what follows the "*" */
    Address network;
    unsigned prefix;
    uint16_t port; /* 0 for the usual ones */
    bool denies;
} HostRule;

typedef struct {
    GArray *rules; /* of HostRule */
} Whitelist;

typedef enum {
    MATCH_DENIED,
    MATCH_NONE,
    MATCH_WILDCARD,
    MATCH_EXACT, /* a name in full, an address or a range */
} HostMatch;

/* The named sets, up to one with no name. Each stands for its entries. */
typedef struct {
    const char *name; /* with its "@" */
    const char *const *entries;
} HostSet;
extern const HostSet host_sets[];
const HostSet *host_set_find(const char *name); /* or NULL */

Whitelist *whitelist_new(void);
void whitelist_free(Whitelist *whitelist);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Whitelist, whitelist_free)

/* Adds @entry, or refuses it with the right spelling. */
bool whitelist_add(Whitelist *whitelist, const char *entry, GError **error);
bool whitelist_deny(Whitelist *whitelist, const char *entry, GError **error);

/* @entry as slop spells it, a set by its name; or NULL. The caller owns it. */
char *whitelist_normal_form(const char *entry, GError **error);

/* Whether @host is one normal name or address that an entry could allow. */
bool whitelist_can_list(const char *host);

/* The entry that a user would write for @host and @port, which may be 0. The caller owns it. */
char *whitelist_entry_for(const char *host, uint16_t port);

/* The entries that allow, in normal form, once each, in the order they were added. The caller owns
 * them. */
GStrv whitelist_entries(const Whitelist *whitelist);

/* The best match for @host, a name or an address. A @port of 0 is any. */
HostMatch whitelist_match(const Whitelist *whitelist, const char *host, uint16_t port);

/* The caller owns it. */
char *host_rule_format(const HostRule *rule);
bool host_rule_covers(const HostRule *rule, const char *host);

/* The rule's ports, then 0. @ports is room for them. */
const uint16_t *host_rule_ports(const HostRule *rule, uint16_t ports[2]);

/* Whether @name is lower-case labels of letters, digits, "-" and "_", within DNS's limits, and
 * nothing that a resolver would read as a number. */
bool host_name_is_normal(const char *name);

/* Its entries, into a Gate's configuration and out of it. What comes out includes the provider
 * deny list, and is NULL if an entry is malformed. The caller owns it. */
void conf_add_hosts(GString *conf, const Whitelist *hosts);
Whitelist *conf_get_hosts(const GString *conf);

/* The provider deny list alone: what only the relay of a sealed key may reach. */
Whitelist *conf_get_deny_list(const GString *conf);
#define DENY_LIST_REASON "a sealed Account reaches its provider only through the relay"
