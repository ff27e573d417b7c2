/* Counting connections and their bytes for the log, so that the outer half hears of them in
 * batches. */
#pragma once

#include <stdint.h>

typedef struct Tally Tally;

/* @outer is the channel to that half. */
void tallies_init(int outer);

/* Counts one connection. The result lasts. */
Tally *tally_open(const char *host, uint16_t port);

/* A NULL @tally counts nothing. */
void tally_add(Tally *tally, uint64_t sent, uint64_t received);

/* Tells what is new, if it is time. Returns the milliseconds until the next call is due, or -1. */
int tallies_tend(void);
void tallies_flush(void);
