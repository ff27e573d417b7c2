/* Holding connections to a new host while the user is asked. Answers come from the control socket
 * and from notifications, and a Jail reaches neither. */
#pragma once

#include <glib.h>

#include "jail/sys/channel.h"

#define QUESTIONS_MAX 32 /* open at once; a further host is denied */

/* Decides anew on a PACKET_DIAL that was held. */
typedef void Decider(const Packet *request);

void questions_init(const GString *conf, Decider *decide);

/* Takes a PACKET_DIAL for a host that is not listed. Returns false if it cannot be asked about. */
bool questions_hold(const Packet *request);

/* @word is once, always or never. Returns whether there was such a question, and it is settled. */
bool questions_answer(const char *entry, const char *word);

/* Ends the questions that the Host Whitelist now answers. */
void questions_reconsider(void);

/* Denies what has waited too long. Returns the milliseconds until the next call is due, or -1. */
int questions_tend(void);

/* As policy/launch-dir.h describes. The caller owns it. */
char *questions_list(void);
