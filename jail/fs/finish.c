#include "jail/fs/finish.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <unistd.h>

#include "jail/channel.h"
#include "jail/error.h"
#include "jail/fs/plan.h"
#include "jail/fs/system.h"

#define MOUNTS_FD (CHANNEL_FD + 1)

/* All but the last of these run in a child, and end it. */
static void
check(bool done, const char *what, const char *path)
{
    if (done)
        return;
    dprintf(STDERR_FILENO, "cannot %s %s: %m\n", what, path);
    _exit(1);
}

static void
restrict_mount(const char *target, unsigned flags, uint64_t attribute)
{
    struct mount_attr attributes = {.attr_set = attribute};
    check(mount_setattr(AT_FDCWD, target, flags | AT_SYMLINK_NOFOLLOW, &attributes,
                        sizeof attributes) == 0,
          "restrict", target);
}

/* A read-only mount may be another Jail's project, unless an allowed program is in it. */
static bool
may_be_written(const Policy *policy, const Grant *grant)
{
    if (grant->kind != GRANT_SHOW)
        return grant->kind != GRANT_READ;
    for (unsigned i = 0; i < policy->programs.allowed->len; i++)
        if (path_is_within(policy->programs.allowed->pdata[i], grant->source))
            return false;
    return grant->is_asked && !system_holds(grant->source);
}

/* Also where this Jail may only read: another may write there. */
static void
forbid_execution(const Policy *policy, const GPtrArray *plan)
{
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        bool is_written = step->kind == STEP_WRITE;
        for (unsigned j = 0; step->kind == STEP_READ && j < policy->grants->len; j++) {
            const Grant *grant = policy->grants->pdata[j];
            is_written |=
                may_be_written(policy, grant) && path_is_within(step->source, grant->source);
        }
        if (is_written || step->kind == STEP_DEV || step->kind == STEP_EMPTY)
            restrict_mount(step->target, step->kind == STEP_EMPTY ? 0 : AT_RECURSIVE,
                           MOUNT_ATTR_NOEXEC);
    }
}

static bool
bind_at(int folder, const char *source, int target_folder, const char *target)
{
    g_autofd int tree = open_tree(folder, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && move_mount(tree, "", target_folder, target, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* The name of @path, if it lies directly in @folder. */
static const char *
name_in(const char *folder, const char *path)
{
    const char *slash = strrchr(path, '/');
    return (size_t)(slash - path) == strlen(folder) && g_str_has_prefix(path, folder) ? slash + 1
                                                                                      : NULL;
}

static void
thin_out(const Programs *programs, const char *folder)
{
    g_autofd int whole = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (whole < 0 && errno == ENOENT)
        return;
    check(whole >= 0 && mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0,
          "cover", folder);
    g_autofd int thin = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    for (unsigned i = 0; i < programs->allowed->len; i++) {
        const char *path = programs->allowed->pdata[i];
        const char *name = name_in(folder, path);
        struct stat status;
        if (name != NULL && fstatat(whole, name, &status, 0) == 0)
            check((S_ISDIR(status.st_mode) ? mkdirat(thin, name, 0755)
                                           : mknodat(thin, name, S_IFREG, 0)) == 0 &&
                      bind_at(whole, name, thin, name),
                  "keep", path);
    }
    for (unsigned i = 0; i < programs->links->len; i++) {
        const Link *link = programs->links->pdata[i];
        const char *name = name_in(folder, link->path);
        if (name != NULL)
            check(symlinkat(link->text, thin, name) == 0 || errno == EEXIST, "keep", link->path);
    }
    restrict_mount(folder, 0, MOUNT_ATTR_RDONLY);
}

static _Noreturn void
finish(const Policy *policy, const GPtrArray *plan)
{
    const Programs *programs = &policy->programs;
    check(setns(ioctl(MOUNTS_FD, NS_GET_USERNS), CLONE_NEWUSER) == 0, "enter", "the Jail");
    if (!channel_receive(CHANNEL_FD, &(Packet){0}, -1))
        _exit(0);
    check(setns(MOUNTS_FD, CLONE_NEWNS) == 0, "enter", "the Jail");

    if (programs->is_closed)
        forbid_execution(policy, plan);
    for (unsigned i = 0; i < programs->folders->len; i++)
        thin_out(programs, programs->folders->pdata[i]);
    for (unsigned i = 0; i < programs->hidden->len; i++)
        check(bind_at(AT_FDCWD, POLICY_BLOCKED_PATH, AT_FDCWD, programs->hidden->pdata[i]) ||
                  errno == ENOENT,
              "hide", programs->hidden->pdata[i]);

    /* So that what the guard mounts later reaches the Jails within. None of it reaches the host. */
    if (policy->may_nest)
        check(mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) == 0, "share", "the mounts");
    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    _exit(0);
}

bool
finish_start(Helper *child, const Policy *policy, const GPtrArray *plan, int mounts,
             int diagnostics, GError **error)
{
    if (!policy->programs.is_closed && policy->programs.hidden->len == 0 && !policy->may_nest)
        return true;

    int ends[2] = {-1, -1};
    pid_t pid = channel_pair(ends) ? fork() : -1;
    if (pid == 0) {
        int namespace = fcntl(mounts, F_DUPFD, MOUNTS_FD + 1);
        check(dup2(diagnostics, STDERR_FILENO) >= 0 && dup2(ends[1], CHANNEL_FD) >= 0 &&
                  dup2(namespace, MOUNTS_FD) >= 0,
              "enter", "the Jail");
        closefrom(MOUNTS_FD + 1);
        finish(policy, plan);
    }

    g_clear_fd(&ends[1], NULL);
    *child = (Helper){MAX(pid, 0), ends[0]};
    if (pid < 0)
        g_set_error(error, JAIL_ERROR, 0, "cannot finish the Jail's mounts: %m");
    return pid > 0;
}
