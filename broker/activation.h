/* Starting the broker through systemd.
 *
 * If systemd listens beside the runtime directory, the process that slop started only passes its
 * arguments and the lock to one that systemd starts for that connection, and relays its report. The
 * lock, the broker's own socket and its leaving are then as without systemd. That one speaks first,
 * so that the lock never lies in a socket that nobody reads. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In the process that slop started. Returns false if it must be the broker after all. */
bool activation_hand_over(char **arguments);

bool activation_started_us(void);

/* In the process that systemd started. Returns the arguments, with the lock and standard output put
 * where slop would have put them; or NULL. The caller owns them. */
GStrv activation_take_over(void);
