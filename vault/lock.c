#include "vault/lock.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

#define PAUSE_MICROSECONDS_MIN 1000
#define PAUSE_MICROSECONDS_MAX 100000
#define SILENT_SECONDS 3

/* It adds up its pauses, so that time spent stopped, as by Ctrl-Z, does not count. */
bool
lock_within(int fd, int how, int seconds)
{
    for (gint64 waited = 0; flock(fd, how | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK || waited >= seconds * G_TIME_SPAN_SECOND)
            return false;
        gint64 pause = CLAMP(waited / 32, PAUSE_MICROSECONDS_MIN, PAUSE_MICROSECONDS_MAX);
        g_usleep((gulong)pause);
        waited += pause;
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
