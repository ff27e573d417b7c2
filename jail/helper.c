#include "jail/helper.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/channel.h"
#include "jail/error.h"

G_STATIC_ASSERT(HELPER_FIRST_EXTRA_FD == CHANNEL_FD + 1);

static void
set_up_child(void *data)
{
    const HelperStart *start = data;
    if (start->in_job)
        return; /* it keeps the launcher's signals blocked, since the keyboard reaches it too */

    sigset_t none;
    sigemptyset(&none);
    setsid();
    sigprocmask(SIG_SETMASK, &none, NULL);
}

bool
helper_start(Helper *helper, const HelperStart *start, GError **error)
{
    int ends[2];
    if (!channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot start %s: %m", start->argv[0]);
        return false;
    }
    helper->channel = ends[0];
    g_autofd int theirs = ends[1];

    size_t count = 1 + start->extra_count;
    g_autofree int *sources = g_new(int, count);
    g_autofree int *targets = g_new(int, count);
    for (size_t i = 0; i < count; i++) {
        sources[i] = i == 0 ? theirs : start->extras[i - 1];
        targets[i] = CHANNEL_FD + (int)i;
    }

    const char *environment[] = {NULL};
    GSpawnFlags flags =
        G_SPAWN_DO_NOT_REAP_CHILD | (start->output < 0 ? G_SPAWN_STDOUT_TO_DEV_NULL : 0);
    return g_spawn_async_with_pipes_and_fds("/", start->argv, environment, flags, set_up_child,
                                            (void *)start, start->input, start->output,
                                            start->diagnostics, sources, targets, count,
                                            &helper->pid, NULL, NULL, NULL, error);
}

void
helper_end(Helper *helper, int milliseconds)
{
    g_clear_fd(&helper->channel, NULL);
    if (helper->pid == 0)
        return;

    g_autofd int exited = helper_open_pid(helper->pid);
    if (poll(&(struct pollfd){.fd = exited, .events = POLLIN}, 1, milliseconds) <= 0)
        kill(helper->pid, SIGKILL);
    waitpid(helper->pid, NULL, 0);
    helper->pid = 0;
}

int
helper_memory_file(const void *bytes, size_t length, GError **error)
{
    g_autofd int fd = memfd_create("slop", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, bytes, length, 0) != (ssize_t)length) {
        g_set_error(error, JAIL_ERROR, 0, "cannot create a file in memory: %m");
        return -1;
    }
    return g_steal_fd(&fd);
}

int
helper_open_pid(GPid pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}
