/* The quay: where Podman finds all that a launch's containers are given. On the host it is an empty
 * folder beside the post, which no Jail sees and whose lock says that the launch is alive. In
 * Podman's mount namespace a memory filesystem is mounted on it:
 *
 *     QUAY/seccomp.json   the Jail's system call filter
 *     QUAY/network        the containers' network namespace, if they have one
 *     QUAY/ballast/       see below
 *     QUAY/N/I            in berth N, which is one container's, its Ith source; see source.h
 *
 * So no path that Podman gets leads through anything that a Jail can write. Removing the folder
 * unmounts it all.
 *
 * The kernel lets a process remove or replace a file on which something is mounted, if that mount
 * is in another namespace only. A container that the Jail had sent a descriptor could do so to
 * .git/config. So each one carries the ballast: a copy of all the Jail's mounts, under a cover. */
#pragma once

#include "jail/proxy/podman/source.h"

#define QUAY_ENDING ".containers"
#define QUAY_PROFILE "seccomp.json"
#define QUAY_NETWORK "network"
#define QUAY_BALLAST "ballast"

typedef struct Quay Quay;

/* @jail and @podman are mount namespaces, and must last. */
Quay *quay_new(const char *path, int jail, int podman, GError **error);

/* Makes berth @number, with each Source in @sources. */
bool quay_add_berth(Quay *quay, unsigned number, const GArray *sources, GError **error);

/* A container that runs keeps its mounts, but cannot start again. */
void quay_remove_berth(Quay *quay, unsigned number);

/* The lock of the quay at @path, if its launch has died; or -1. The caller owns it. */
int quay_take_over(const char *path);
