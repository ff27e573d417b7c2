/* Telling the guard which files the command creates or truncates, so that it does not mask them. A
 * seccomp filter makes each such open wait for init, which notes the name and lets it go on. Init
 * does this, and not the guard, since the command could write no file without whoever does. */
#pragma once

#include <limits.h>
#include <stdint.h>

/* One write to a pipe. */
typedef struct {
    uint64_t device;
    uint64_t folder; /* its inode */
    int64_t time;    /* in nanoseconds */
    char name[NAME_MAX + 1];
} Creation;

/* In the command's process: sends the filter's descriptor on @channel. Sends none if there can be
 * no such filter, as below another. */
void creations_trap(int channel);

/* In init: returns that descriptor, or -1. */
int creations_accept(int channel);

/* Serves one open that waits at @trap, and tells the pipe @guard unless that is full. */
void creations_serve(int trap, int guard);
