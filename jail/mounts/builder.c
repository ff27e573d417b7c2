#include "jail/mounts/builder.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/mounts/limits.h"
#include "jail/mounts/tree.h"
#include "jail/sys/channel.h"
#include "jail/sys/error.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"
#include "jail/sys/seccomp/seccomp.h"

#define MOUNTS_FD (CHANNEL_FD + 1)

static bool
check(bool done, const char *what, GError **error)
{
    if (!done)
        g_set_error(error, JAIL_ERROR, 0, "cannot %s: %m", what);
    return done;
}

static bool
keep_only(int diagnostics, int channel, int mounts)
{
    int namespace = fcntl(mounts, F_DUPFD, MOUNTS_FD + 1);
    return dup2(diagnostics, STDERR_FILENO) >= 0 && dup2(channel, CHANNEL_FD) >= 0 &&
           dup2(namespace, MOUNTS_FD) >= 0 && close_range(MOUNTS_FD + 1, ~0U, 0) == 0;
}

/* Returns the copy's mount table. That also holds the copy open, so that the command does not wait
 * for the kernel to take it down. */
static int
copy_hosts_mounts(void)
{
    return namespace_copy_mounts(MOUNTS_FD) ? open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)
                                            : -1;
}

/* So that what the guard mounts later reaches the Jails within. */
static bool
share_mounts(void)
{
    return mount_change(AT_FDCWD, "/", MOUNT_RECURSIVE,
                        (struct mount_attr){.propagation = MS_SHARED});
}

static bool
build(const Policy *policy, const GPtrArray *plan, const char *etc, bool *is_stale, GError **error)
{
    int table = copy_hosts_mounts();
    if (!check(table >= 0 && seccomp_confine(&seccomp_builder), "prepare the mounts", error))
        return false;

    g_autofree Tree *tree = tree_gather(plan, etc, error);
    if (!channel_receive(CHANNEL_FD, &(Packet){0}, -1))
        _exit(0); /* the Jail has failed, and says why */

    if (tree == NULL || !check(namespace_enter(MOUNTS_FD, CLONE_NEWNS), "enter the Jail", error) ||
        !tree_plant(tree, error))
        return false;
    *is_stale = policy->is_nested && mount_table_has_changed(table);

    return limits_apply(policy, plan, error) &&
           (!policy->may_nest || check(share_mounts(), "share the mounts", error));
}

bool
builder_start(Helper *builder, const Policy *policy, const GPtrArray *plan, const char *etc,
              int mounts, int diagnostics, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = channel_pair(ends) ? fork() : -1;
    if (pid == 0) {
        GError *failure = NULL;
        bool is_stale = false;
        if (check(keep_only(diagnostics, ends[1], mounts), "prepare the mounts", &failure) &&
            build(policy, plan, etc, &is_stale, &failure))
            channel_tell(CHANNEL_FD, is_stale ? PACKET_STALE : PACKET_READY, 0);
        else
            dprintf(STDERR_FILENO, "%s\n", failure->message);
        _exit(0);
    }

    g_clear_fd(&ends[1], NULL);
    *builder = (Helper){MAX(pid, 0), ends[0]};
    return check(pid > 0, "start a process for the Jail's mounts", error);
}
