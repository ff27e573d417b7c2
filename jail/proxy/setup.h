/* Where a relay stands. It listens in the Jail's network namespace, and then moves to an empty one
 * of its own, where the Gate listens for it. So it reaches what the Gate connects it to and nothing
 * else, and the Jail reaches that only through it. Each of these ends the process if it fails. */
#pragma once

#include <stdint.h>

_Noreturn void relay_setup_die(const char *what);

/* Waits for the launcher's word, and joins the Jail's network. Returns a pidfd of its init. */
int relay_setup_enter(void);

/* A listener on the present network's loopback, which does not block. */
int relay_setup_listen(uint16_t port);

/* Moves on to its own. */
void relay_setup_leave(void);

/* Has the Gate take what connects to @port there: to that port of the host's loopback, or if @host
 * is not empty, to that sealed host. */
void relay_setup_hand_to_gate(uint16_t port, const char *host);
