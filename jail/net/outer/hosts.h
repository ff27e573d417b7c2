/* Deciding on each connection that the inner half asks for: by the declared ports, by the Host
 * Whitelist in force, or by holding it while the user is asked. That whitelist is the launch's own
 * entries, the persistent ones, and the user's answers. Those come from the control socket and from
 * notifications, and a Jail reaches neither. */
#pragma once

#include "jail/policy/whitelist.h"
#include "jail/sys/channel.h"

/* Returns the first whitelist, for the inner half to take across the fork. */
Whitelist *hosts_init(const GString *conf, GError **error);

/* From here on, an entry ends when it expires. */
bool hosts_watch(void);

/* Has the dialer answer a PACKET_DIAL, now or later. */
void hosts_decide(const Packet *request);

/* Reads the persistent entries again, and tells the inner half. If they cannot be read, none
 * allows. Returns the id with which that half will confirm it. */
uint64_t hosts_reload(void);

/* Why the last reload could not read them, or NULL. */
const char *hosts_failure(void);

/* As policy/launch-dir.h describes. The caller owns it. */
char *hosts_list_questions(void);

/* @word is once, always or never. Returns whether there was such a question, and it is settled. */
bool hosts_answer(const char *entry, const char *word);

/* Denies what has waited too long. Returns the milliseconds until the next call is due, or -1. */
int hosts_tend(void);
