/* An unrestricted Jail's network: pasta gives it a device, and turns its packets into the host's
 * sockets. pasta confines itself. It forwards no port, and maps no address to the host's loopback.
 */
#pragma once

#include <stdbool.h>

#define PASTA_DEVICE "eth0"

/* Starts @program for the network @namespace, which this process must not have joined yet, and
 * waits until it is ready. It dies with this process. Returns its standard error, which must be
 * drained and ends when it does; or -1 after saying why. */
int pasta_start(const char *program, int namespace);

/* Prepares for the next. Call it in the Jail's network, while files can be opened. */
void pasta_open_tables(void);

/* Whether a connection that the Jail has closed is still sending. */
bool pasta_is_sending(void);
