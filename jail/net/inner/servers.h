/* Noticing the Jail's servers, so that the user can be told how to reach one. The kernel is asked
 * for the TCP listeners now and then. One counts if it has lasted, which a test's seldom does, and
 * if its port is below those that the kernel hands out, as to an agent's own callbacks. */
#pragma once

#define SERVERS_POLL_MILLISECONDS 1000
#define SERVERS_POLLS 3    /* in a row that must find it */
#define SERVERS_TOLD_MAX 8 /* in one launch */

/* Call it in the Jail's network. The @outer half gets a PACKET_LISTENING for each, once. */
void servers_init(int outer);

/* Returns the milliseconds until the next call is due, or -1. */
int servers_tend(void);
