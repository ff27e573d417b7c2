#include "jail/sys/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "vault/error.h"

G_STATIC_ASSERT(HELPER_FIRST_EXTRA_FD == CHANNEL_FD + 1);

/* Gives the child @count descriptors, from 0 up, and no other; -1 stands for /dev/null. They go by
 * way of higher numbers, so that none is overwritten before it has been placed. */
static void
place_fds(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    int above = count;
    for (int i = 0; i < count; i++)
        above = MAX(above, fds[i] + 1);

    for (int i = 0; i < count; i++)
        if (fds[i] >= 0)
            posix_spawn_file_actions_adddup2(actions, fds[i], above + i);
    for (int i = 0; i < count; i++) {
        if (fds[i] >= 0)
            posix_spawn_file_actions_adddup2(actions, above + i, i);
        else
            posix_spawn_file_actions_addopen(actions, i, "/dev/null", O_RDWR, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(actions, count);
}

/* Not g_spawn: it forks, which costs a launch a millisecond for each helper. Returns an errno. */
static int
spawn(GPid *pid, const HelperStart *start, const GArray *fds)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, "/");
    place_fds(&actions, (const int *)(void *)fds->data, (int)fds->len);

    /* In the job, the launcher's signals stay blocked, since the keyboard reaches it too. */
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             start->in_job ? 0 : POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int result = posix_spawn(pid, start->argv[0], &actions, &attributes, (char *const *)start->argv,
                             (char *const[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

bool
helper_start(Helper *helper, const HelperStart *start, GError **error)
{
    int ends[2] = {-1, -1};
    int result = channel_pair(ends) ? 0 : errno;
    g_autofd int theirs = ends[1];
    helper->channel = ends[0];

    const int first[HELPER_FIRST_EXTRA_FD] = {start->input, start->output, start->diagnostics,
                                              theirs};
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_append_vals(fds, first, G_N_ELEMENTS(first));
    g_array_append_vals(fds, start->extras, (guint)start->extra_count);

    if (result == 0)
        result = spawn(&helper->pid, start, fds);
    return result == 0 ||
           fail_with(error, "cannot start %s: %s.", start->argv[0], g_strerror(result));
}

static void
end(Helper *helper, int milliseconds, bool with_group)
{
    g_clear_fd(&helper->channel, NULL);
    if (helper->pid == 0)
        return;

    g_autofd int exited = helper_open_pid(helper->pid);
    if (poll(&(struct pollfd){.fd = exited, .events = POLLIN}, 1, milliseconds) <= 0)
        kill(helper->pid, SIGKILL);
    if (with_group)
        kill(-helper->pid, SIGKILL); /* until it is reaped, the number is nobody else's */
    waitpid(helper->pid, NULL, 0);
    helper->pid = 0;
}

void
helper_end(Helper *helper, int milliseconds)
{
    end(helper, milliseconds, false);
}

void
helper_end_group(Helper *helper, int milliseconds)
{
    end(helper, milliseconds, true);
}

int
helper_memfd(const void *bytes, size_t length, GError **error)
{
    g_autofd int fd = memfd_create("slop", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, bytes, length, 0) != (ssize_t)length)
        return fail_negative(error, "cannot create a memfd: %m");
    return g_steal_fd(&fd);
}

int
helper_open_pid(GPid pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}
