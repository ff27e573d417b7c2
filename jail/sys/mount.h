/* Making, changing and removing mounts. No other file makes these system calls.
 *
 * A mount is made detached, as a descriptor that the caller owns; it is restricted, and only then
 * attached. A place is a @folder and a @path from it, where "" is the descriptor itself: that is
 * the form for whatever a Jail has a say in. Everything here fails with errno set, and needs
 * CAP_SYS_ADMIN over the caller's mount namespace, for which see namespace.h. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/mount.h>

#define MOUNT_NO_PRIVILEGES (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

typedef enum {
    MOUNT_ALONE = 0,
    MOUNT_RECURSIVE = AT_RECURSIVE, /* with all that is mounted below it */
} MountReach;

/* A detached copy of a place in the caller's namespace. A link at @path is followed. */
int mount_clone(int folder, const char *path, MountReach reach);

/* A detached copy of @source, changed by @how as far as it reaches. */
int mount_clone_as(int source, MountReach reach, struct mount_attr how);

/* A detached copy of @source with all that is mounted below it, whose top alone is changed. */
int mount_clone_top_as(int source, struct mount_attr how);

/* A new, detached filesystem. @options are names and values in turn, and end with NULL. */
int mount_new(const char *type, const char *const *options, unsigned attributes);
int mount_new_tmpfs(const char *mode, unsigned attributes);

/* Sets attributes or propagation. A link at @path is not followed. */
bool mount_change(int folder, const char *path, MountReach reach, struct mount_attr how);

/* A link at @path is not followed. If @detached or @folder is -1, errno stays as it is. */
bool mount_attach(int detached, int folder, const char *path);

/* Clones one mount and attaches it. */
bool mount_bind(int source_folder, const char *source, int folder, const char *path);

/* Mounts a private tmpfs on @path, which no Jail can change, without the calls of mount_new.
 * @flags are added to MS_NOSUID and MS_NODEV. */
bool mount_private_tmpfs(const char *path, unsigned long flags);

/* Takes the topmost mount off @path, with those below it, even if they are in use. */
bool mount_detach(const char *path);

/* Whether the mounts have changed since the last call. @table is an open mountinfo file. */
bool mount_table_has_changed(int table);
