/* Getting text before the agent starts. Every wait has a limit, and is not silent. The caller owns
 * each result, which is NULL if it did not come whole. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Set it when nobody is waiting. */
extern bool fetch_is_quiet;

/* Sends a GET to @port of the loopback. @headers are whole lines. Returns the socket, or -1. */
int fetch_ask(uint16_t port, const char *path, const char *headers);

/* Reads a reply to its end, and joins its chunks. */
char *fetch_read(int fd);

/* The reply to a GET, head and all. It is empty if @host cannot be reached. A certificate that is
 * not trusted gives status 424, as from the sealed relay. */
char *fetch_https(const char *host, const char *path, const char *headers);

/* Runs a command. Returns NULL if it succeeds, and otherwise why not. */
char *fetch_run(char **arguments);
