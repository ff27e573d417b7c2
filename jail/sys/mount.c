#include "jail/sys/mount.h"

#include <glib.h>
#include <poll.h>

int
mount_clone(int folder, const char *path, MountReach reach)
{
    return open_tree(folder, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | reach);
}

int
mount_clone_as(int source, MountReach reach, struct mount_attr how)
{
    g_autofd int copy = mount_clone(source, "", reach);
    return copy >= 0 && mount_change(copy, "", reach, how) ? g_steal_fd(&copy) : -1;
}

int
mount_clone_top_as(int source, struct mount_attr how)
{
    g_autofd int tree = mount_clone(source, "", MOUNT_RECURSIVE);
    return tree >= 0 && mount_change(tree, "", MOUNT_ALONE, how) ? g_steal_fd(&tree) : -1;
}

int
mount_new(const char *type, const char *const *options, unsigned attributes)
{
    g_autofd int filesystem = fsopen(type, FSOPEN_CLOEXEC);
    if (filesystem < 0 || fsconfig(filesystem, FSCONFIG_SET_STRING, "source", type, 0) < 0)
        return -1;
    for (; *options != NULL; options += 2)
        if (fsconfig(filesystem, FSCONFIG_SET_STRING, options[0], options[1], 0) < 0)
            return -1;
    if (fsconfig(filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(filesystem, FSMOUNT_CLOEXEC, attributes);
}

int
mount_new_tmpfs(const char *mode, unsigned attributes)
{
    return mount_new("tmpfs", (const char *[]){"mode", mode, NULL}, attributes);
}

bool
mount_change(int folder, const char *path, MountReach reach, struct mount_attr how)
{
    unsigned flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | reach;
    return mount_setattr(folder, path, flags, &how, sizeof how) == 0;
}

bool
mount_attach(int detached, int folder, const char *path)
{
    unsigned flags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
    return detached != -1 && folder != -1 && move_mount(detached, "", folder, path, flags) == 0;
}

bool
mount_bind(int source_folder, const char *source, int folder, const char *path)
{
    g_autofd int copy = mount_clone(source_folder, source, MOUNT_ALONE);
    return mount_attach(copy, folder, path);
}

bool
mount_private_tmpfs(const char *path, unsigned long flags)
{
    return mount("slop", path, "tmpfs", MS_NOSUID | MS_NODEV | flags, "mode=755") == 0 &&
           mount(NULL, path, NULL, MS_PRIVATE, NULL) == 0;
}

bool
mount_detach(const char *path)
{
    return umount2(path, MNT_DETACH) == 0;
}

bool
mount_table_has_changed(int table)
{
    return poll(&(struct pollfd){.fd = table, .events = POLLPRI}, 1, 0) != 0;
}
