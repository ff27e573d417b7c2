#include "vault/lock.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#define RETRY_MICROSECONDS 1000
#define SILENT_SECONDS 3

bool
lock_within(int fd, int how, int seconds)
{
    gint64 deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    while (flock(fd, how | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || g_get_monotonic_time() > deadline)
            return false;
        g_usleep(RETRY_MICROSECONDS);
    }
    return true;
}

bool
lock_or_say(int fd, int seconds, const char *work)
{
    bool is_locked = lock_within(fd, LOCK_EX, SILENT_SECONDS);
    if (is_locked || errno != EWOULDBLOCK)
        return is_locked;
    fprintf(stderr, "slop: waiting for another launch to %s\n", work);
    return lock_within(fd, LOCK_EX, seconds - SILENT_SECONDS);
}
