/* Giving a running Jail another folder of the host's in place of one that has been removed there.
 */
#pragma once

#include "jail/start/frame.h"

typedef struct {
    int old;            /* the folder that the Jail has at @target; nothing else is unmounted */
    const char *source; /* a real path */
    const char *target;
    bool may_execute;
    int hold; /* stays open until the Jail has ended, even if this process dies */
} Remount;

bool remount_folder(const Frame *frame, const Remount *how, GError **error);
