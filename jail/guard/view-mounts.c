#include "jail/guard/view-mounts.h"

#include <sys/statvfs.h>

#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/path.h"

static const struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
static const struct mount_attr read_write = {.attr_clr = MOUNT_ATTR_RDONLY};

static bool
is_writable(int fd)
{
    struct statvfs mount;
    return fd >= 0 && fstatvfs(fd, &mount) == 0 && !(mount.f_flag & ST_RDONLY);
}

/* Takes the @detached mount, which may be -1. */
static bool
attach(int detached, int target)
{
    g_autofd int tree = detached;
    return mount_attach(tree, target, "");
}

static bool
pin(const MountPoint *point, void *unused)
{
    return point->is_mounted || attach(mount_clone(point->fd, "", MOUNT_RECURSIVE), point->fd);
}

static bool
make_read_only(const MountPoint *point, void *unused)
{
    return (point->is_mounted && !is_writable(point->fd)) ||
           attach(mount_clone_as(point->fd, MOUNT_RECURSIVE, read_only), point->fd);
}

/* A folder gets one that cannot be listed: git would take tracked files for deleted in an empty
 * one. */
static bool
cover(const MountPoint *point, void *file)
{
    return attach(S_ISDIR(point->status.stx_mode) ? mount_new_tmpfs("0", MOUNT_ATTR_RDONLY)
                                                  : mount_clone(AT_FDCWD, file, MOUNT_ALONE),
                  point->fd);
}

bool
views_apply(const char *path, MountKind mount_kind)
{
    return views_each_point(path, mount_kind,
                            mount_kind == MOUNT_KIND_PINNED   ? pin
                            : mount_kind == MOUNT_KIND_LOCKED ? make_read_only
                                                              : cover,
                            GUARD_CLOSED_FILE);
}

typedef struct {
    const char *own;
    const struct statx *status; /* for a file */
    struct mount_attr how;      /* for a folder */
} Replacing;

static bool
replace_file(const MountPoint *point, void *data)
{
    const Replacing *replacing = data;
    return (replacing->status != NULL && !host_is_same_file(&point->status, replacing->status)) ||
           cover(point, (void *)replacing->own);
}

bool
views_replace(const char *path, const struct statx *status, const char *own, MountKind mount_kind)
{
    return views_each_point(path, mount_kind, replace_file, &(Replacing){own, status});
}

static bool
replace_folder(const MountPoint *point, void *data)
{
    Replacing *replacing = data;
    g_autofd int folder = path_open_real(replacing->own, O_PATH | O_DIRECTORY);
    return attach(mount_clone_top_as(folder, replacing->how), point->fd);
}

bool
views_replace_folder(const char *path, const char *own, bool is_writable)
{
    Replacing replacing = {own, NULL, {.attr_set = is_writable ? 0 : MOUNT_ATTR_RDONLY}};
    return views_each_point(path, MOUNT_KIND_COVERED, replace_folder, &replacing);
}

typedef struct {
    const char *spared;
    int writable;
} Freezing;

/* What is spared is copied before, and mounted again after. The project may be a worktree that lies
 * in the git directory. */
static bool
freeze(const MountPoint *point, void *data)
{
    Freezing *freezing = data;
    if (!is_writable(point->fd))
        return true;

    G_GNUC_UNUSED g_autofd int made = host_make_folders(point->fd, freezing->spared, 0777);
    g_autofree char *part = g_build_filename(point->path, freezing->spared, NULL);
    const char *const spared[] = {part, guard_conf.project};
    int copies[] = {-1, -1};
    for (size_t i = 0; i < G_N_ELEMENTS(spared); i++) {
        bool is_below =
            path_is_within(spared[i], point->path) && !g_str_equal(spared[i], point->path);
        g_autofd int fd = is_below ? views_open(point->view, spared[i], MOUNT_KIND_PINNED) : -1;
        copies[i] = is_writable(fd) ? mount_clone(fd, "", MOUNT_RECURSIVE) : -1;
    }

    bool is_done = make_read_only(point, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(spared); i++) {
        g_autofd int copy = copies[i];
        g_autofd int fd = copy >= 0 ? views_open(point->view, spared[i], MOUNT_KIND_PINNED) : -1;
        is_done = is_done && (copy < 0 || mount_attach(copy, fd, ""));
    }
    if (is_done && freezing->writable < 0)
        freezing->writable = fcntl(point->fd, F_DUPFD_CLOEXEC, 0);
    return is_done && freezing->writable >= 0;
}

bool
views_freeze(const char *path, const char *spared, int *writable)
{
    Freezing freezing = {spared, -1};
    bool is_done = views_each_point(path, MOUNT_KIND_PINNED, freeze, &freezing);
    *writable = freezing.writable;
    return is_done;
}

static bool
thaw(const MountPoint *point, void *open_part)
{
    g_autofd int shown = views_open(point->view, open_part, MOUNT_KIND_PINNED);
    return point->is_mounted || !S_ISDIR(point->status.stx_mode) || !is_writable(shown) ||
           attach(mount_clone_top_as(point->fd, read_write), point->fd);
}

bool
views_thaw(const char *path, const char *open_part)
{
    return views_each_point(path, MOUNT_KIND_PINNED, thaw, (void *)open_part);
}

/* The Jail's file or folder @own, if @view has it on @path; or -1. */
static int
open_shown(const View *view, const char *path, const char *own, MountKind mount_kind)
{
    struct statx wanted, found;
    g_autofd int fd = views_open(view, path, mount_kind);
    g_autofd int source = fd >= 0 ? path_open_real(own, O_PATH) : -1;
    return host_stat_below(fd, "", &found) && host_stat_below(source, "", &wanted) &&
                   host_is_same_file(&found, &wanted)
               ? g_steal_fd(&fd)
               : -1;
}

bool
views_shows(const char *path, const char *own, MountKind mount_kind)
{
    for (const View *view = views_all(); view->source != NULL; view++) {
        g_autofd int fd = open_shown(view, path, own, mount_kind);
        if (fd >= 0)
            return true;
    }
    return false;
}

void
views_unmount(const char *path, const char *own, MountKind mount_kind)
{
    for (const View *view = views_all(); view->source != NULL; view++) {
        g_autofd int fd = own != NULL ? open_shown(view, path, own, mount_kind)
                                      : views_open(view, path, mount_kind);
        views_detach(fd);
    }
}

/* With a folder's mount go those in it, which may be masks. */
bool
views_release(int folder, const char *name)
{
    g_autoptr(DIR) entries = host_list_below(folder, name);
    return entries != NULL && host_next(entries) == NULL && views_detach(dirfd(entries));
}
