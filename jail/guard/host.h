/* The host's files as they are beneath any mask, also once the guard has moved into the Jail's
 * mount namespace. A Jail may have written them, so no link is followed. */
#pragma once

#include <dirent.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

bool host_init(void);

/* For paths that no Jail can write, and that may have links. */
int host_open_own(const char *path, int flags);

/* These fail with errno set. A file is never waited for. */
int host_open(const char *path, int flags);
bool host_stat(const char *path, struct statx *status); /* of a link itself */
DIR *host_list(const char *path);

/* The S_IFMT bits, or 0 if there is no such thing. */
unsigned host_type(const char *path);

/* The next entry but for "." and "..", with its d_type known. @folder may be NULL. */
const struct dirent *host_next(DIR *folder);

/* All of a plain file of at most @limit bytes, or NULL. The caller owns it. */
GString *host_read(const char *path, size_t limit);
GString *host_read_fd(int fd, size_t limit);

/* What the link says, as an absolute path; or NULL. The caller owns it. */
char *host_read_link(const char *path);

/* Writes over the file, which stays the same file, and so keeps what is mounted on it. */
bool host_overwrite(const char *path, const GString *text);

/* Puts a new file at @path, whose folder no Jail can write. The caller is its only writer: the
 * draft has one name, so that the next writer takes over what a killed one has left. */
bool host_replace(const char *path, const GString *text, bool durably);

/* Gives @path the ending, in place of any file of that name. */
bool host_set_aside(const char *path, const char *ending);
bool host_remove(const char *path);

gint64 host_nanoseconds(struct statx_timestamp time);
