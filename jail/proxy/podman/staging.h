/* The staging directory: where Podman finds all that a launch's containers are given. On the host
 * it is an empty folder beside the launch directory, which no Jail sees and whose lock says that
 * the launch is alive. In Podman's mount namespace a memory filesystem is mounted on it:
 *
 *     STAGING/seccomp.json   the Jail's system call filter
 *     STAGING/network        the containers' network namespace, if they have one
 *     STAGING/ballast/       see below
 *     STAGING/N/I            in slot N, which is one container's, its Ith source; see source.h
 *
 * So no path that Podman gets leads through anything that a Jail can write. Removing the folder
 * unmounts it all.
 *
 * The kernel lets a process remove or replace a file on which something is mounted, if that mount
 * is in another namespace only. A container that the Jail had sent a descriptor could do so to
 * .git/config. So each one carries the pinned mounts: a copy of all the Jail's mounts, under a
 * cover. */
#pragma once

#include "jail/proxy/podman/source.h"

#define STAGING_ENDING ".containers"
#define STAGING_PROFILE "seccomp.json"
#define STAGING_NETWORK "network"
#define STAGING_PINNED_MOUNTS "ballast"

typedef struct Staging Staging;

/* @jail and @podman are mount namespaces, and must last. */
Staging *staging_new(const char *path, int jail, int podman, GError **error);

/* Makes slot @number, with each Source in @sources. */
bool staging_add_slot(Staging *staging, unsigned number, const GArray *sources, GError **error);

/* A container that runs keeps its mounts, but cannot start again. */
void staging_remove_slot(Staging *staging, unsigned number);

/* The lock of the staging directory at @path, if its launch has died; or -1. The caller owns it. */
int staging_take_over(const char *path);
