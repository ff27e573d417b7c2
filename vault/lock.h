/* Locks on files and folders, which another process may hold for too long. */
#pragma once

#include <stdbool.h>
#include <sys/file.h>

/* As flock on @fd, which may be -1. Returns false with errno set, to EWOULDBLOCK after @seconds. */
bool lock_within(int fd, int how, int seconds);

/* An exclusive one, for a long wait: it says which @work of another launch's it waits for. */
bool lock_or_say(int fd, int seconds, const char *work);
