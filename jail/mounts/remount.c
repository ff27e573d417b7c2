#include "jail/mounts/remount.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"
#include "jail/sys/path.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"
#include "vault/error.h"

typedef struct {
    const Remount *how;
    int mounts;
} Replacement;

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

static int
clone_source(const Remount *how)
{
    struct mount_attr limits = {.attr_set = MOUNT_NO_PRIVILEGES |
                                            (how->may_execute ? 0 : MOUNT_ATTR_NOEXEC)};
    g_autofd int source = path_open_real(how->source, O_PATH | O_DIRECTORY);
    return source >= 0 ? mount_clone_as(source, MOUNT_ALONE, limits) : -1;
}

/* Nothing can be mounted on a deleted folder. The Jail has a say in where the target leads, so the
 * mount is checked and taken off through its descriptor. There is none if an earlier try has taken
 * it off, and then found its source deleted too. */
static bool
clear_target(const Remount *how)
{
    struct statx old, found;
    g_autofd int target = path_open_real(how->target, O_PATH | O_DIRECTORY);
    if (!host_stat_below(target, "", &found) || !host_stat_below(how->old, "", &old))
        return false;
    if (!(found.stx_attributes & STATX_ATTR_MOUNT_ROOT))
        return true;
    errno = ESTALE;
    return host_is_same_file(&found, &old) &&
           (old.stx_nlink > 0 || (fchdir(target) == 0 && mount_detach(".")));
}

static bool
replace(const void *data, int *unused, GError **error)
{
    const Replacement *replacement = data;
    const Remount *how = replacement->how;
    g_autofd int tree = clone_source(how);
    bool is_clear =
        tree >= 0 && namespace_enter(replacement->mounts, CLONE_NEWNS) && clear_target(how);
    g_autofd int target = is_clear ? path_open_real(how->target, O_PATH | O_DIRECTORY) : -1;
    return mount_attach(tree, target, "") ||
           fail_with(error, "cannot mount %s in the Jail: %m", how->source);
}

static _Noreturn void
hold_until_exit(int process, int held)
{
    setsid();
    if (dup2(process, 0) == 0 && dup2(held, 1) == 1 && close_range(2, ~0U, 0) == 0 &&
        seccomp_confine(&seccomp_builder))
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, -1));
    _exit(0);
}

/* The holder comes first, so that the Jail never has the folder without it. */
bool
remount_in_jail(int process, const Remount *how, GError **error)
{
    pid_t holder = fork();
    if (holder == 0)
        hold_until_exit(process, how->hold);
    if (holder < 0)
        return fail_with(error, "cannot start a process: %m");

    g_autofd int mounts = open_namespace(process);
    if (namespace_call_in_copy(mounts, replace, &(Replacement){how, mounts}, NULL, error))
        return true;
    helper_end(&(Helper){holder, -1}, 0);
    return false;
}
