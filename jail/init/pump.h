/* Standard streams that are files. Given the descriptor itself, the command could open
 * /proc/self/fd/0 again, and so write a file that it was only to read, or read one that it was only
 * to append to. It gets a pipe, and init moves the bytes. */
#pragma once

#include <poll.h>
#include <stdbool.h>

typedef struct {
    int file;    /* -1 if this stream needs no pump */
    int pipe;    /* init's end, until it is closed */
    int unread;  /* for input: the command's end, to see what it left */
    bool failed; /* output was lost */
} Pump;

/* Puts a pipe in place of each of @streams that is a file. Returns false with errno set. */
bool pumps_insert(Pump pumps[3], int streams[3]);

/* What @pump waits for. */
struct pollfd pump_interest(const Pump *pump);
void pump_step(Pump *pump);

/* Writes out the rest, and winds input back to the first byte that the command did not read.
 * Returns whether all output reached its file. */
bool pumps_finish(Pump pumps[3]);
