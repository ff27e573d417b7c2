/* Giving a running Jail another folder of the host's in place of one that has been removed there.
 * The Jail has a say in where the target leads, so only the expected mount is replaced. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int old;            /* the folder that the Jail has at @target; nothing else is unmounted */
    const char *source; /* a real path */
    const char *target;
    bool may_execute;
    int hold; /* stays open until the Jail has ended, even if this process dies */
} Remount;

/* @process is a pidfd of the Jail's init. */
bool remount_in_jail(int process, const Remount *how, GError **error);
