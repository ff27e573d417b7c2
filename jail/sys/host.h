/* Reading and writing files that a Jail may have written: no link is followed, nothing is waited
 * for, and each read has a limit. Paths are real, and the host's. The caller owns what it gets. */
#pragma once

#include <dirent.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

/* The ending of a file that host_put has not finished. */
#define HOST_DRAFT ".slop-draft"

/* How long a file lease (F_SETLEASE) is waited for, or to be had. */
#define HOST_LEASE_TRIES 500
#define HOST_LEASE_MICROSECONDS 1000

/* Holds on to the root, so that paths stay the host's, beneath any mask, once the caller has
 * entered a Jail's mount namespace. */
bool host_init(void);

/* From here on, @path means the folder that is there now, wherever it goes. @path must last. For
 * one thread only. What was followed below it no longer is. */
bool host_follow(const char *path);

/* For paths that no Jail can write, and that may have links. */
int host_open_own(const char *path, int flags);

/* These fail with errno set. A file is never waited for, but briefly for another's lease. */
int host_open(const char *path, int flags);
bool host_stat(const char *path, struct statx *status); /* of a link itself */
DIR *host_list(const char *path);
int host_open_parent(const char *path);

/* Likewise from an open @folder, which "" is itself. */
int host_open_below(int folder, const char *path, int flags);
bool host_stat_below(int folder, const char *name, struct statx *status);
DIR *host_list_below(int folder, const char *path);

/* Opens the folder @path below @top with O_PATH, and first makes what is missing of it. */
int host_make_folders(int top, const char *path, unsigned mode);

/* Whether its mount is. Unlike statvfs, this asks no server. */
bool host_is_read_only(int folder);

bool host_is_same_file(const struct statx *one, const struct statx *other);

/* When it was made, in nanoseconds; 0 if its filesystem does not say. */
gint64 host_birth(const struct statx *status);

/* A text that no later file has, and that lasts over a reboot. The caller owns it. */
char *host_identify(const struct statx *status);

/* Whether @name is found in @folder by another spelling too, which a mount on it may not cover. */
bool host_is_aliased(int folder, const char *name);

/* The S_IFMT bits, or 0 if there is no such thing. */
unsigned host_type(const char *path);

/* The next entry but for "." and "..", with its d_type known. @folder may be NULL. */
const struct dirent *host_next(DIR *folder);

/* Whether it is a folder with nothing in it. */
bool host_is_empty(const char *path);

/* All of a plain file of at most @limit bytes, or NULL. The caller owns it. */
GString *host_read(const char *path, size_t limit);
GString *host_read_below(int folder, const char *path, size_t limit);
GString *host_read_fd(int fd, size_t limit);

/* What the link says, as an absolute path; or NULL. The caller owns it. */
char *host_read_link(const char *path);

/* Writes over the file, which so keeps what is mounted on it. A full disk leaves it as it was. */
bool host_overwrite(int fd, const GString *text);

/* Puts a new file in the place of @name, whole or not at all. It gets the mode and the time of
 * @like, if that is given. */
bool host_put(int folder, const char *name, const GString *text, const struct statx *like);

/* Likewise, and durably, but fails with EEXIST if there is a @name; unless the filesystem, like
 * NFS, knows no such rename. */
bool host_create(int folder, const char *name, const char *text);

/* Puts a new file at @path, whose folder no Jail can write. The caller is its only writer: the
 * draft has one name, so that the next writer takes over what a killed one has left. */
bool host_replace(const char *path, const GString *text, bool durably);

gint64 host_nanoseconds(struct statx_timestamp time);
