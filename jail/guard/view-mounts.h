/* The guard's mounts on the host's files, in the views. The Jail may race them, so a mount is made
 * on a descriptor that has been found to be the host's file: no rename or link can misplace it.
 * Paths and threads are as in view.h. */
#pragma once

#include "jail/guard/view.h"

/* Gives the host's @path this mount kind wherever the Jail sees it, unless it has one there. A path
 * that is gone needs none. These return false with errno set. */
bool views_apply(const char *path, MountKind mount_kind);

/* Shows the Jail's file @own where @path would get this @mount_kind; if a @status is given, only
 * while @path is still that file. */
bool views_replace(const char *path, const struct statx *status, const char *own,
                   MountKind mount_kind);

/* Shows the Jail's folder @own, which it may have replaced, wherever it sees the folder @path. */
bool views_replace_folder(const char *path, const char *own, bool is_writable);

/* Whether the Jail's file or folder @own is in the place of @path, as this @mount_kind. */
bool views_shows(const char *path, const char *own, MountKind mount_kind);

/* Makes the folder @path read-only, but for the project, and its folder @spared, which is made if
 * it is missing. Sets @writable to @path as the Jail had it, or to -1 if the Jail could not write
 * it. */
bool views_freeze(const char *path, const char *spared, int *writable);

/* Makes the folder @path writable again, wherever the Jail can write @open_part. */
bool views_thaw(const char *path, const char *open_part);

/* Takes away what is mounted on the file @path as this @mount_kind; if @own is given, only where it
 * is that file of the Jail's. The Jail then sees what is beneath. */
void views_unmount(const char *path, const char *own, MountKind mount_kind);

/* Takes the mount on @name in the Jail's open @folder away, if that is an empty folder. */
bool views_release(int folder, const char *name);
