/* The refresh lock: of the launches that share a login's file, one at a time connects to the host
 * that refreshes it. A refresh token is good once, and a provider that sees it twice may end the
 * login. So the others wait, and are refused once the file has changed, since what they were about
 * to send is stale. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    int fd; /* or -1 */
    const char *file;
    struct stat before;
} RefreshLock;

/* No Jail can reach the lock's @path. Of @file, only the time and size are looked at. Waits a
 * limited time, and returns false if the connection must not be made. Release it either way. */
bool refresh_lock_take(RefreshLock *lock, const char *path, const char *file);

/* If @connected, first waits for the file to change. */
void refresh_lock_release(RefreshLock *lock, bool connected);
