#include "accounts/lock.h"

#include <errno.h>
#include <glib.h>
#include <sys/file.h>

#define RETRY_MICROSECONDS 5000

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
