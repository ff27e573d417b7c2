/* The Host Whitelist in force: the launch's own entries, the persistent ones, and the user's
 * answers.
 */
#pragma once

#include "jail/policy/whitelist.h"

/* Returns the first, for the inner half to take across the fork. */
Whitelist *hosts_init(const GString *conf, GError **error);

/* From here on, an entry ends when it expires. */
bool hosts_watch(void);

Match hosts_match(const char *host, uint16_t port);

/* Reads the persistent entries again, and tells the inner half. If they cannot be read, none
 * allows. Returns the id with which that half will confirm it. */
uint64_t hosts_reload(void);

/* Why the last reload could not read them, or NULL. */
const char *hosts_failure(void);

/* Both reload. The first lasts for this launch. The second is stored for the launch's scope, and
 * tells the other Gates. */
void hosts_allow_here(const char *entry);
bool hosts_store(const char *entry, bool denies);
