/* Leases. Each is a FIFO, leases/ACCOUNT@AGENT@ID, whose writing end the launch holds. The kernel
 * says when the last holder is gone, however it went, and says so to a later broker as well. No
 * byte is ever read from one. When the last Lease of a login ends, the login is closed. */
#pragma once

#include "broker/login.h"

#define LEASES_MAX 4096

typedef struct Leases Leases;

/* Takes over the Leases in @runtime that are still held, and closes the logins that have none.
 * @logins must outlive the result. */
Leases *leases_new(Logins *logins, const char *runtime, GError **error);

/* Seals every login. Leases that are still held stay, for the next broker. */
void leases_free(Leases *leases);

/* Starts a Lease, and returns the descriptor that holds it, or -1. Sets @id to its name. The caller
 * owns both. */
int leases_start(Leases *leases, const char *account, const char *agent, char **id, GError **error);

/* Ends a Lease before its descriptor closes. An error says that its login was not sealed. */
bool leases_end(Leases *leases, const char *id, GError **error);

/* How many are held right now: by @account, or by anyone if it is NULL. */
unsigned leases_count(Leases *leases, const char *account);
