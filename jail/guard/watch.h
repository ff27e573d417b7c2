/* Watching the host's folders with inotify, which does not say who has made a change. Folders may
 * be added from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Why a folder is watched. */
enum {
    WATCH_TREE = 1,
    WATCH_PROTECTED = 2,
    WATCH_GIT = 4,
};

typedef struct {
    const char *folder;
    const char *name;
    unsigned reasons;
    uint32_t events; /* inotify's */
} Change;

/* Returns a descriptor that is readable when there are changes, or -1. Until then, nothing is
 * watched. The guards of the launches beside this @launch_dir leave half of the user's watches
 * free. */
int watch_init(const char *launch_dir);

void watch_folder(int fd, const char *path, unsigned reason);
void watch_path(const char *path, unsigned reason);

/* With the folders above it that the Jail can write. */
void watch_with_parents(const char *path, unsigned reason);

/* Calls @handle for each change that waits, and with NULL if some were lost. Returns whether any
 * did. */
bool watch_drain(void (*handle)(const Change *change));

/* Whether every change is reported in every folder that was asked for. Otherwise the caller polls.
 */
bool watch_is_complete(void);
