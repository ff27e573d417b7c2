#include "jail/init/watchdog.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "jail/sys/seccomp/seccomp.h"

/* From Linux 5.19 and 6.6: fewer calls are interrupted by a signal, and they wait less. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

#define ACCEPT_MILLISECONDS 10000

static int
load_filter(const struct sock_fprog *filter, unsigned long flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, filter);
}

bool
watchdog_trap(int channel, bool may_nest)
{
    const struct sock_fprog *filter = may_nest ? &seccomp_nesting_calls : &seccomp_calls;
    Packet packet = packet_make(PACKET_READY, 0);
    packet.fds[0] = load_filter(filter, SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (packet.fds[0] < 0 && errno == EINVAL)
        packet.fds[0] = load_filter(filter, 0);
    channel_send(channel, &packet, true);
    return packet.fds[0] >= 0;
}

bool
watchdog_start(Watchdog *watchdog, int guard, int channel)
{
    Packet packet;
    if (!channel_receive(channel, &packet, ACCEPT_MILLISECONDS))
        return false;
    ioctl(packet.fds[0], SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    channel_send(guard, &packet, false);

    *watchdog = (Watchdog){guard, packet.fds[0], timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)};
    const struct itimerspec each_second = {{1}, {1}};
    return timerfd_settime(watchdog->clock, 0, &each_second, NULL) == 0;
}

struct pollfd
watchdog_interest(const Watchdog *watchdog)
{
    return (struct pollfd){watchdog->guard >= 0 ? watchdog->clock : watchdog->listener, POLLIN};
}

static bool
guard_is_alive(Watchdog *watchdog)
{
    uint64_t ticks;
    if (read(watchdog->clock, &ticks, sizeof ticks) > 0)
        watchdog->silent_seconds++;
    for (Packet heartbeat; channel_receive(watchdog->guard, &heartbeat, 0);)
        watchdog->silent_seconds = 0;
    return errno == EAGAIN && watchdog->silent_seconds < WATCHDOG_SECONDS;
}

static void
answer(int listener, const struct seccomp_notif *call)
{
    struct seccomp_notif_resp response = {.id = call->id};
    if (seccomp_makes_namespace(call->data.nr))
        response.error = -EPERM;
    else
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

bool
watchdog_step(Watchdog *watchdog, short events)
{
    struct seccomp_notif call = {0};
    if (watchdog->guard >= 0) {
        if (!guard_is_alive(watchdog))
            watchdog->guard = -1;
        return watchdog->guard >= 0;
    }

    if (!(events & POLLIN))
        watchdog->listener = -1; /* no process is left under the filter */
    else if (ioctl(watchdog->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
        answer(watchdog->listener, &call);
    return true;
}
