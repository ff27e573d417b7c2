/* A Jail's /etc is one read-only mount of a filtered copy. That has what policy/etc-rules.h lets
 * through, and of that only what every user may read, so that root gets the same. It has the plan's
 * own files and links too, and a place for each of its mounts there. A /usr/local/etc that holds
 * anything is part of the same copy.
 *
 * A Jail may have written in /etc, so a confined child makes the copy and follows no link: a link
 * is copied as one, and leads only to what the Jail has anyway. What is left out for its content or
 * its mode becomes a link to a file that cannot be opened.
 *
 * Copies are kept where no Jail can reach them, one for each set of rules and mounts. None is ever
 * changed. One is used again while its stamps fit, which are written last, and which a reboot
 * voids, so that nothing needs to be synced. A launch holds a shared lock on the one it uses, and
 * whoever makes a new one removes the outdated that nobody holds. */
#pragma once

#include "jail/policy/policy.h"

typedef struct {
    char *path; /* a root, with what to mount */
    int lock;
    char *spare; /* a store of this launch alone, or NULL */
} Etc;

/* A copy that may be out of date, or NULL. Like a new one, it lasts until it is freed. */
Etc *etc_find(const Policy *policy, const GPtrArray *plan);

/* Whether it is up to date. If not, it is never found again. */
bool etc_check(const Etc *etc);

Etc *etc_new(const Policy *policy, const GPtrArray *plan, GError **error);
void etc_free(Etc *etc);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Etc, etc_free)

/* What it would lack of the host's, as Links: a path and the reason. Changes nothing. The caller
 * owns them. */
GPtrArray *etc_list_left_out(const Policy *policy, GError **error);
