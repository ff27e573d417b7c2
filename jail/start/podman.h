/* The launcher's side of slop-containers, which gives a Jail a filtered socket for Podman. */
#pragma once

#include "jail/jail.h"
#include "jail/sys/spawn.h"

typedef struct {
    Helper supervisor; /* does not run unless the Policy has containers */
    int ended;         /* readable once the supervisor has exited; or -1 */
    int mounts;        /* the Jail's namespace, whose masks must outlast every container; or -1 */
    int conf;          /* or -1 */
    int diagnostics;
    char *program;
} Containers;

#define CONTAINERS_NONE ((Containers){HELPER_NONE, -1, -1, -1})

/* These three do nothing for a Policy without containers. */
bool containers_start(Containers *containers, const Policy *policy, const JailPrograms *programs,
                      int diagnostics, GError **error);

/* Hands over the Jail's mount namespace, with its masks made, and a pidfd of its init. The
 * supervisor answers PACKET_READY. */
void containers_enter(Containers *containers, int mounts, int init);

/* Returns once the containers are removed, having added to @denials what was refused. After that,
 * a call does nothing. */
void containers_finish(Containers *containers, GArray *denials);
