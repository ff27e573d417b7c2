/* The broker's life, from opening the registry to leaving. */
#pragma once

#include <stdbool.h>

/* Serves until it is idle or told to stop. The caller holds the lock, and has the BROKER_ARGUMENTS
 * that paths.h describes. Returns false if it could not start, having reported why. */
bool daemon_run(char **arguments);

/* Tells the starter, once. */
void daemon_report(const char *text);
