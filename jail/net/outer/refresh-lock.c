#include "jail/net/outer/refresh-lock.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>

#define HOLD_SECONDS 10 /* if the file does not change */
#define CHECK_MICROSECONDS 10000
#define CHECKS_IN_A_HOLD (HOLD_SECONDS * G_USEC_PER_SEC / CHECK_MICROSECONDS)

static bool
has_changed(const RefreshLock *lock)
{
    struct stat now = {0};
    lstat(lock->file, &now);
    return now.st_ino != lock->before.st_ino || now.st_size != lock->before.st_size ||
           now.st_mtim.tv_sec != lock->before.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != lock->before.st_mtim.tv_nsec;
}

/* Where the lock cannot be had, the connection is made as it would be without slop. */
bool
refresh_lock_take(RefreshLock *lock, const char *path, const char *file)
{
    *lock = (RefreshLock){open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600), file};
    lstat(lock->file, &lock->before);
    for (int left = 2 * CHECKS_IN_A_HOLD; lock->fd >= 0 && left > 0; left--) {
        if (flock(lock->fd, LOCK_EX | LOCK_NB) == 0)
            break;
        g_usleep(CHECK_MICROSECONDS);
    }
    return !has_changed(lock);
}

void
refresh_lock_release(RefreshLock *lock, bool connected)
{
    for (int left = CHECKS_IN_A_HOLD; connected && left > 0 && !has_changed(lock); left--)
        g_usleep(CHECK_MICROSECONDS);
    g_clear_fd(&lock->fd, NULL);
}
