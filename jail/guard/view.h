/* A view is a file or folder of the host's that the Jail sees. This module keeps their table,
 * and maps paths between the two sides. view-mounts.h changes what the Jail sees in them.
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

void views_init(void);

/* Up to one with no source. They last. */
const View *views_all(void);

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

/* Where @view shows @path to a mount of this kind, opened with O_PATH; or -1 with errno set. */
int views_open(const View *view, const char *path, MountKind mount_kind);

/* One place where the Jail has a file of the host's. */
typedef struct {
    const View *view;
    const char *path;
    int fd;
    struct statx status;
    bool is_mounted;
} MountPoint;

/* Calls @act for each such place of @path, while no view changes. A path that is gone has none.
 * Returns false with errno set. */
bool views_each_point(const char *path, MountKind mount_kind,
                      bool (*act)(const MountPoint *, void *), void *data);

/* Takes the mount away that the Jail's open file @fd, which may be -1, is the top of. */
bool views_detach(int fd);
