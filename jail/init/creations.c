#include "jail/init/creations.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "jail/channel.h"
#include "jail/seccomp/seccomp.h"

/* From Linux 5.19 and 6.6: fewer opens are interrupted by a signal, and they wait less. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

#define ACCEPT_MILLISECONDS 10000

static int
load_filter(unsigned long flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &seccomp_creations);
}

void
creations_trap(int channel)
{
    Packet packet = packet_make(PACKET_READY, 0);
    packet.fds[0] = load_filter(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    if (packet.fds[0] < 0 && errno == EINVAL)
        packet.fds[0] = load_filter(0);
    channel_send(channel, &packet, true);
}

int
creations_accept(int channel)
{
    Packet packet;
    channel_receive(channel, &packet, ACCEPT_MILLISECONDS);
    ioctl(packet.fds[0], SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    return packet.fds[0];
}

/* Sets @path to one by which init reaches what the process means. */
static bool
read_path(const struct seccomp_notif *call, char *path, size_t size)
{
    bool is_relative = call->data.nr == SYS_openat;
    int folder = is_relative ? (int)call->data.args[0] : AT_FDCWD;
    char given[PATH_MAX];
    struct iovec theirs = {(void *)(uintptr_t)call->data.args[is_relative], sizeof given};
    ssize_t length =
        process_vm_readv((pid_t)call->pid, &(struct iovec){given, sizeof given}, 1, &theirs, 1, 0);
    if (length <= 0 || memchr(given, '\0', (size_t)length) == NULL ||
        strncmp(given, "/dev/", 5) == 0)
        return false;

    if (given[0] == '/')
        snprintf(path, size, "/%s", given);
    else if (folder == AT_FDCWD)
        snprintf(path, size, "/proc/%u/cwd/%s", call->pid, given);
    else
        snprintf(path, size, "/proc/%u/fd/%d/%s", call->pid, folder, given);
    return true;
}

static void
tell(const struct seccomp_notif *call, int guard)
{
    char path[PATH_MAX + 64];
    if (!read_path(call, path, sizeof path) || (access(path, W_OK) < 0 && errno != ENOENT))
        return;

    char *slash = strrchr(path, '/');
    *slash = '\0';
    struct stat status;
    struct timespec now;
    if (stat(path, &status) < 0 || strlen(slash + 1) > NAME_MAX ||
        clock_gettime(CLOCK_REALTIME, &now) < 0)
        return;

    Creation creation = {status.st_dev, status.st_ino,
                         (int64_t)now.tv_sec * 1000000000 + now.tv_nsec};
    memcpy(creation.name, slash + 1, strlen(slash + 1));
    if (write(guard, &creation, sizeof creation) < 0)
        return; /* then, if it holds a secret, it is masked */
}

void
creations_serve(int trap, int guard)
{
    struct seccomp_notif call = {0};
    if (ioctl(trap, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
        return;
    tell(&call, guard);
    ioctl(trap, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}
