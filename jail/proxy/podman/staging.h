/* The staging directory: where Podman finds all that a launch's containers are given. On the host
 * it is an empty folder beside the launch directory, which no Jail sees and whose lock says that
 * the launch is alive. In Podman's mount namespace a tmpfs is mounted on it:
 *
 *     STAGING/seccomp.json   the Jail's system call filter
 *     STAGING/network        the containers' network namespace, if they have one
 *     STAGING/pinned/        the pinned mounts; see below
 *     STAGING/N/I            in slot N, which is one container's, its Ith source
 *
 * So no path that Podman gets leads through anything that a Jail can write. Removing the folder
 * unmounts it all.
 *
 * A source is a copy of the Jail's mounts at a path that the Jail has named. It is made from a
 * descriptor that was opened in the Jail's own namespace, so it holds what the Jail sees there and
 * no more, whatever is renamed or linked afterwards. It has the Jail's masks and locks, and follows
 * when the guard adds or restores one; nothing that is done to it comes back.
 *
 * The kernel lets a process remove or replace a file on which something is mounted, if that mount
 * is in another namespace only. A container that the Jail had sent a descriptor could do so to
 * .git/config. So each one carries the pinned mounts: a copy of all the Jail's mounts, under a
 * cover. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define STAGING_ENDING ".containers"
#define STAGING_PROFILE "seccomp.json"
#define STAGING_NETWORK "network"
#define STAGING_PINNED_MOUNTS "pinned"

#define CONTAINERS_MAX 64
#define MOUNTS_MAX 32 /* for each */

/* A worker's request, in the form of sys/conf.h. */
#define SLOT_IN_USE "in-use" /* a number that one of the containers has */
#define SLOT_SOURCE "source" /* a path, after one of these letters */
#define SLOT_READ 'r'
#define SLOT_WRITE 'w'

/* Makes this process's one, at @path. That and the mount namespaces @jail and @podman must last. */
bool staging_init(const char *path, int jail, int podman, GError **error);

/* Adds the network of an unrestricted Jail's containers: one namespace, laid out as the Jail's own
 * is. They cannot join that one, and the networks that Podman makes lead to link-local addresses
 * and, depending on its settings, to the host's loopback. Returns as pasta_start does. */
int staging_add_network(const char *pasta, GError **error);

/* A slot for a worker that was started at the monotonic time @since; or 0 with @error set. Podman
 * removes containers without a word to the supervisor, so a slot is freed when a later @request
 * lacks it. A number is never used twice. */
unsigned staging_take_slot(const GString *request, gint64 since, GError **error);

/* The worker that took @number has ended, so its container exists by now or never will. */
void staging_settle_slot(unsigned number);

/* Whether the container at @number may start, which counts as its start. One with bind mounts
 * starts only once: the runtime looks their targets up anew each time, in a root where the
 * container may have left links, and so past the filter's checks. */
bool staging_may_start(unsigned number);

/* The lock of the staging directory at @path, if its launch has died; or -1. The caller owns it. */
int staging_take_over(const char *path);

/* Sets @error to say, with errno, that this process cannot do @what. Returns false. */
bool staging_fail(GError **error, const char *what);
