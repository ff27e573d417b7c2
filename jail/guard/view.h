/* A view is a file or folder of the host's that the Jail sees. This module maps paths between the
 * two sides, and makes all of the guard's mounts. The Jail may race it, so a mount is made on a
 * descriptor that has been found to be the host's file: no rename or link can misplace it.
 *
 * A path is the host's, as it was when the launch started: a view is followed by descriptor, on
 * both sides, wherever it is moved. Any thread may call these, once views_enter has returned. */
#pragma once

#include <sys/stat.h>

#include "jail/guard/conf.h"

typedef struct {
    const char *source;
    const char *target;
    ScanLevel scan_level;
    bool is_followed;
    int inside; /* its folder in the Jail, if it is followed and that has been entered; or -1 */

    /* Where no path leads to it, it is looked up as @name from this folder; otherwise that is -1.
     * So it is with one that is staged, and with what the Jail may still hold of one that a later
     * grant @is_beneath. */
    int folder;
    const char *name;
    bool is_beneath;

    struct statx first; /* of its source, when the Jail got that */
} View;

typedef enum {
    MOUNT_KIND_PINNED, /* as it is, but it cannot be moved */
    MOUNT_KIND_LOCKED,
    MOUNT_KIND_COVERED,
    MOUNT_KIND_MASKED, /* covered, in the views whose secrets are looked for */
} MountKind;

/* Returns them, up to one with no source. They last. */
const View *views_init(void);

/* Moves into the Jail's mount @namespace. This process must have one thread. */
bool views_enter(int namespace);

/* These three are for the main thread; see grants.h. The first says whether the Jail can have
 * one more view, of @source. The second adds the one in @conf, whose mount is @name in @folder; all
 * three must last. The third moves that mount, @tree, onto @point, and returns false with errno
 * set. */
bool views_check_new(const char *source, GError **error);
const View *views_stage(const GString *conf, int folder, const char *name);
bool views_reveal(const View *staged, int tree, int point);

/* The source of the view that holds @path, if the host has replaced that, as an editor or a clean
 * build does; otherwise "". NULL if the former one is a folder that lives on elsewhere: the Jail
 * may be in it, and only one folder can be followed for a path. */
const char *views_find_replaced(const char *path, GError **error);

/* Takes the Jail's mount of what was at @source away if that is deleted, since nothing can be
 * mounted on it, nor lie beneath a mask in it. */
void views_drop_former(const char *source);

/* The innermost view of @path that is looked at, or NULL. */
const View *views_find(const char *path);

/* Whether @path lies in anything that the Jail was given to write. */
bool views_may_write(const char *path);

/* Whether it lies where repositories are looked for when the launch ends; see git/disarm.h. */
bool views_is_swept(const char *path);

/* The path of the Jail's open file @fd there, or NULL. The caller owns it. */
char *views_name(int fd);

/* The host's path of @name in the Jail's open @folder, or NULL. The caller owns it. */
char *views_trace(int folder, const char *name);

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

/* The Jail's folder @target, for the guard alone to write; or -1. */
int views_open_writable(const char *target);

/* Opens the Jail's @path with O_PATH. If that is missing, it is first made, with the folders above
 * it, as a folder or an empty file by its @type; or as a link that says @text. */
int views_make(const char *path, unsigned type, const char *text);

/* Writes the Jail's file @path, unless that lies in a view. */
bool views_put(const char *path, const char *text);

/* Whether views_make could make the missing @path. Returns false with errno set. */
bool views_can_make(const char *path);

/* Takes away what is mounted on the file @path as this @mount_kind; if @own is given, only where it
 * is that file of the Jail's. The Jail then sees what is beneath. */
void views_unmount(const char *path, const char *own, MountKind mount_kind);

/* Takes the mount on @name in the Jail's open @folder away, if that is an empty folder. */
bool views_release(int folder, const char *name);
