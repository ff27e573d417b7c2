/* The broker's main loop. It accepts only the user's own processes, gives each a bounded time for
 * one request, and leaves once nothing has needed it for a while.
 *
 * A dry broker serves one dry run, and changes nothing on any disk. It is started with BROKER_DRY
 * before the usual arguments, and takes one request after another on its standard input, a socket,
 * until that closes. */
#pragma once

#include <stdbool.h>

/* Takes the BROKER_ARGUMENTS of paths.h. Unless it @is_dry, the caller holds the lock. Returns
 * false if it could not start, having reported why. */
bool daemon_run(char **arguments, bool is_dry);

/* Tells the starter, once. */
void daemon_report(const char *text);
