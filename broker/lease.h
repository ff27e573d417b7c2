/* Leases. Each is a FIFO, leases/ACCOUNT@AGENT@PID@STARTED@PROJECT, whose writing end the launch
 * holds. The kernel says when the last holder is gone, however it went, and says so to a later
 * broker as well. No byte is ever read from one. When the last Lease of a login ends, the login is
 * closed. */
#pragma once

#include "broker/login.h"

#define LEASES_MAX 4096
#define LEASE_PARTS 5

typedef struct Leases Leases;

/* Takes over the Leases in @runtime that are still held, and closes the logins that have none.
 * @logins must outlive the result. If it is NULL, as in a dry run, nothing is taken over. */
Leases *leases_new(Logins *logins, const char *runtime, GError **error);

/* Saves every login. Leases that are still held stay, for the next broker. */
void leases_free(Leases *leases);

/* Saves every login, and closes those that have no Lease. */
void leases_settle(Leases *leases);

/* Notes the JSON array of the Endpoints' @ports that a Lease uses. A later broker does not know. */
void leases_note_ports(Leases *leases, const char *id, json_t *ports);

/* An object for each Lease that is held, and that uses @port unless that is NULL: pid, account,
 * agent, project, started. The caller owns it. */
json_t *leases_list(Leases *leases, const json_t *port);

/* Starts a Lease, and returns the descriptor that holds it, or -1. Sets @id to its name. The caller
 * owns both. A launch without an Account has one too, for the @account "", so that it is listed. */
int leases_start(Leases *leases, const char *account, const char *agent, int pid,
                 const char *project, char **id, GError **error);

/* A new descriptor for the Lease @id, whose FIFO may have been removed; or -1. */
int leases_resume(Leases *leases, const char *id, GError **error);

/* The launch directory of Lease @id; for NULL, a pattern of that. The caller owns it. */
char *leases_launch_dir(const Leases *leases, const char *id);

/* Ends a Lease before its descriptor closes, and settles its login even if it has ended already.
 * An error says that its login was not saved. */
bool leases_end(Leases *leases, const char *id, GError **error);

/* How many are held right now: by @account, or by anyone if it is NULL. */
unsigned leases_count(Leases *leases, const char *account);
