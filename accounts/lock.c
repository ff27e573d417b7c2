#include "accounts/lock.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>

#define RETRY_MICROSECONDS 5000
#define SILENT_SECONDS 3

bool
lock_within(int fd, int seconds)
{
    gint64 deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || g_get_monotonic_time() > deadline)
            return false;
        g_usleep(RETRY_MICROSECONDS);
    }
    return true;
}

bool
lock_or_say(int fd, int seconds, const char *work)
{
    bool is_locked = lock_within(fd, SILENT_SECONDS);
    if (is_locked || errno != EWOULDBLOCK)
        return is_locked;
    fprintf(stderr, "slop: waiting for another launch to %s\n", work);
    return lock_within(fd, seconds - SILENT_SECONDS);
}
