/* A broker for one dry run, which changes nothing on any disk. It answers from a copy of the
 * registry in memory, and has no vault, no Leases and no runtime directory. It is started with
 * BROKER_DRY before the usual arguments, and takes one request after another on its standard input,
 * a socket. */
#pragma once

#include <stdbool.h>

/* Returns when the socket closes, or at once if the registry cannot be read. */
bool dry_run(char **arguments);
