#include "jail/guard/jail-files.h"

#include <errno.h>
#include <unistd.h>

#include "jail/guard/view.h"
#include "jail/policy/plan.h"
#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/path.h"

static const struct mount_attr read_write = {.attr_clr = MOUNT_ATTR_RDONLY};

int
jail_files_open_writable(const char *target)
{
    g_autofd int fd = path_open_real(target, O_PATH);
    return fd >= 0 ? mount_clone_top_as(fd, read_write) : -1;
}

/* The Jail's root is read-only, and unlike its other such mounts is nothing of the host's. */
static bool
lies_in_root(int fd)
{
    struct stat here, root;
    return fstat(fd, &here) == 0 && stat("/", &root) == 0 && here.st_dev == root.st_dev;
}

bool
jail_files_can_make(const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = path_open_real(above, O_PATH | O_DIRECTORY);
    if (parent < 0)
        return errno == ENOENT && jail_files_can_make(above);
    return lies_in_root(parent) || !host_is_read_only(parent);
}

static int
open_to_write(int folder)
{
    return lies_in_root(folder) ? mount_clone_top_as(folder, read_write)
                                : fcntl(folder, F_DUPFD_CLOEXEC, 0);
}

static bool
make_in(int parent, const char *name, unsigned type, const char *text)
{
    g_autofd int folder = open_to_write(parent);
    if (type == S_IFDIR)
        return mkdirat(folder, name, 0755) == 0;
    if (type == S_IFLNK)
        return symlinkat(text, folder, name) == 0;
    g_autofd int file = openat(folder, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return file >= 0;
}

int
jail_files_make(const char *path, unsigned type, const char *text)
{
    int flags = O_PATH | (type == S_IFLNK ? O_NOFOLLOW : 0);
    int fd = path_open_real(path, flags);
    if (fd >= 0 || errno != ENOENT)
        return fd;

    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = jail_files_make(above, S_IFDIR, NULL);
    return parent >= 0 && make_in(parent, basename(path), type, text)
               ? path_open_below(parent, basename(path), flags)
               : -1;
}

/* The Jail can rearrange its own folders, and so lead the path into a view. */
bool
jail_files_put(const char *path, const char *text)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = jail_files_make(above, S_IFDIR, NULL);
    if (parent < 0)
        return false;
    g_autofree char *hosts = views_trace(parent, NULL);
    g_autofd int folder = open_to_write(parent);
    g_autoptr(GString) content = g_string_new(text);
    struct statx like = {.stx_mode = plan_mode_of(&(Step){STEP_TEXT, (char *)path, (char *)text}),
                         .stx_mtime.tv_nsec = UTIME_NOW};
    errno = EXDEV;
    return hosts == NULL && host_put(folder, basename(path), content, &like);
}
