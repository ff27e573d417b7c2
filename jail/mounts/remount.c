#include "jail/mounts/remount.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "jail/sys/error.h"
#include "jail/sys/path.h"
#include "jail/sys/seccomp/seccomp.h"

#define REMOUNT_MILLISECONDS 10000

/* The launcher does not hold it open, or it would wait for the kernel to take the mounts down. */
static int
open_namespace(int process)
{
    g_autofree char *facts = g_strdup_printf("/proc/self/fdinfo/%d", process);
    g_autofree char *text = NULL;
    const char *line =
        g_file_get_contents(facts, &text, NULL, NULL) ? strstr(text, "\nPid:") : NULL;
    gint64 pid = line != NULL ? g_ascii_strtoll(line + strlen("\nPid:"), NULL, 10) : -1;
    g_autofree char *path = g_strdup_printf("/proc/%" G_GINT64_FORMAT "/ns/mnt", pid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* As for the builder, only a mount of one's own namespace can be cloned. */
static int
clone_source(int mounts, const Remount *how)
{
    g_autofd int owner = ioctl(mounts, NS_GET_USERNS);
    if (setns(owner, CLONE_NEWUSER) < 0 || unshare(CLONE_NEWNS) < 0)
        return -1;

    struct mount_attr limits = {.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                                            (how->may_execute ? 0 : MOUNT_ATTR_NOEXEC)};
    g_autofd int source = path_open_real(how->source, O_PATH | O_DIRECTORY);
    g_autofd int tree = source < 0 ? -1 : open_tree(source, "", OPEN_TREE_CLONE | AT_EMPTY_PATH);
    return tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &limits, sizeof limits) == 0
               ? g_steal_fd(&tree)
               : -1;
}

/* Nothing can be mounted on a deleted folder. The Jail has a say in where the target leads, so the
 * mount is checked and taken off through its descriptor. */
static bool
clear_target(const Remount *how)
{
    struct stat old, found;
    g_autofd int target = path_open_real(how->target, O_PATH | O_DIRECTORY);
    if (target < 0 || fstat(how->old, &old) < 0 || fstat(target, &found) < 0)
        return false;
    errno = ESTALE;
    return found.st_dev == old.st_dev && found.st_ino == old.st_ino &&
           (old.st_nlink > 0 || (fchdir(target) == 0 && umount2(".", MNT_DETACH) == 0));
}

static bool
replace(const Frame *frame, const Remount *how)
{
    g_autofd int mounts = open_namespace(frame->process);
    g_autofd int tree = clone_source(mounts, how);
    if (tree < 0 || setns(mounts, CLONE_NEWNS) < 0 || !clear_target(how))
        return false;
    g_autofd int target = path_open_real(how->target, O_PATH | O_DIRECTORY);
    return target >= 0 &&
           move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static _Noreturn void
replace_and_hold(const Frame *frame, const Remount *how, int answer)
{
    setsid();
    int cause = replace(frame, how) ? 0 : errno;
    if (write(answer, &cause, sizeof cause) == sizeof cause && cause == 0 &&
        dup2(frame->process, 0) == 0 && dup2(how->hold, 1) == 1 && close_range(2, ~0U, 0) == 0 &&
        seccomp_confine(&seccomp_builder))
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, -1));
    _exit(0);
}

bool
remount_folder(const Frame *frame, const Remount *how, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = channel_pair(ends) ? fork() : -1;
    if (pid == 0)
        replace_and_hold(frame, how, ends[1]);

    int cause = pid < 0 ? errno : ETIMEDOUT;
    g_autofd int answer = ends[0];
    g_clear_fd(&ends[1], NULL);
    if (pid > 0 &&
        poll(&(struct pollfd){.fd = answer, .events = POLLIN}, 1, REMOUNT_MILLISECONDS) > 0 &&
        read(answer, &cause, sizeof cause) == sizeof cause && cause == 0)
        return true;

    helper_end(&(Helper){MAX(pid, 0), -1}, 0);
    g_set_error(error, JAIL_ERROR, 0, "cannot mount %s in the Jail: %s", how->source,
                g_strerror(cause));
    return false;
}
