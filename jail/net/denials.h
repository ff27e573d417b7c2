/* Telling what was denied: the outer half everything, for the log, and the launcher each thing
 * once, and only so many. */
#pragma once

#include "jail/policy/whitelist.h"
#include "jail/sys/channel.h"

/* @outer is the channel to that half. @whitelist is where the one in force is kept. */
void denials_init(const GString *conf, int outer, Whitelist *const *whitelist);

/* @reason is NULL if adding the host to the Host Whitelist would let it through. @port is 0 if the
 * name was only looked up. */
void denials_tell(const char *host, uint16_t port, const char *reason);

/* Notes how the Jail's own loopback answered at @port. Once it has served there, a refusal is the
 * Jail's own affair. The outer half judges the others; see outer/loopback.h. */
void denials_note_loopback(uint16_t port, bool is_served);

/* Asks for those verdicts, when the Jail has ended. Returns whether any answer will come. */
bool denials_ask_for_verdicts(void);

/* Tells the launcher alone of a PACKET_DENIED. */
void denials_pass_on(const Packet *packet);

/* How many attempts came after the limit was reached. */
int denials_untold(void);
