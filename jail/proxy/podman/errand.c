#include "jail/proxy/podman/errand.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "jail/sys/error.h"
#include "jail/sys/spawn.h"

bool
errand_fail(GError **error, const char *what)
{
    g_set_error(error, JAIL_ERROR, 0, "the Podman filter cannot %s: %m", what);
    return false;
}

static bool
enter(int namespace, GError **error)
{
    g_autofd int names = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    g_autofd int owner = ioctl(namespace, NS_GET_USERNS);
    return (setns(owner, CLONE_NEWUSER) == 0 && setns(namespace, CLONE_NEWNS) == 0 &&
            fchdir(names) == 0) ||
           errand_fail(error, "enter a mount namespace");
}

static _Noreturn void
go(int channel, int namespace, Errand *errand, const void *data)
{
    GError *error = NULL;
    Packet answer = packet_make(PACKET_READY, 0);
    if (!enter(namespace, &error) || !errand(data, &answer.fds[0], &error)) {
        answer = packet_make(PACKET_DENIED, 0);
        g_strlcpy(answer.reason, error->message, sizeof answer.reason);
    }
    channel_send(channel, &answer, false);
    _exit(0);
}

bool
errand_run(int namespace, Errand *errand, const void *data, int *result, GError **error)
{
    int ends[2];
    if (!channel_pair(ends))
        return errand_fail(error, "start a process");
    g_autofd int channel = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        go(ends[1], namespace, errand, data);
    close(ends[1]);
    if (pid < 0)
        return errand_fail(error, "start a process");

    Packet answer;
    bool answered = channel_receive(channel, &answer, ERRAND_SECONDS * 1000);
    helper_end(&(Helper){pid, -1}, 0);
    if (result != NULL)
        *result = g_steal_fd(&answer.fds[0]);
    packet_close_fds(&answer);

    if (!answered)
        g_set_error(error, JAIL_ERROR, 0, "a mount took more than %d seconds", ERRAND_SECONDS);
    else if (answer.kind != PACKET_READY)
        g_set_error_literal(error, JAIL_ERROR, 0, answer.reason);
    return answered && answer.kind == PACKET_READY;
}
