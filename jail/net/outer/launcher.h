/* The outer half's own channel to the launcher, GATE_LAUNCHER_FD. Ports are granted on it, and not
 * by way of the inner half, which is not trusted to say what it may reach. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool launcher_serve(void);

/* Tells the user of a server at the Jail's @port, if publishing it would be of use. */
void launcher_tell_of_server(uint16_t port);
