/* Connections through the Gate: a socket from the Jail, joined to one that the dialer opens. Bytes
 * are spliced and never looked at. Each direction ends by itself, so a half-close is passed on, and
 * a reset is passed on after the bytes that came before it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CONNECTIONS_MAX 4096 /* one more is reset */

/* @dialer is the channel to it. Returns false with errno set. */
bool connections_init(int dialer);

/* Takes @inside, and joins it to @host if the dialer agrees. Otherwise, or if @host is NULL, resets
 * it. */
void connection_open(int inside, const char *host, uint16_t port);

/* Closes the broken connections that have delivered what they can. Returns the milliseconds until
 * it should be called again, or -1. */
int connections_sweep(void);

/* Whether bytes from the Jail are still on their way out. */
bool connections_are_sending(void);

/* Resets the connections that still hold such bytes, so that no server takes a part for the whole.
 * Returns whether there were any. What only waits in the kernel is the kernel's to send. */
bool connections_cut_unsent(void);

/* A number that grows whenever such bytes move. */
uint64_t connections_progress(void);

bool connections_have_dialer(void);
