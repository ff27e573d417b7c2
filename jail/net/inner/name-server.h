/* The Jail's name server. A whitelisted name gets its stand-in, and any other does not exist. No
 * query leaves the machine from here: the dialer resolves a name when it is connected to. */
#pragma once

#include <stdbool.h>

/* Returns false with errno set. */
bool name_server_init(void);
