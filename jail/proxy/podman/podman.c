#include "jail/proxy/podman/podman.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/launch-dir.h"
#include "jail/sys/error.h"

#define PING "GET /_ping HTTP/1.1\r\nHost: d\r\n\r\n"
#define PING_MILLISECONDS 20000

/* Who wrote the answer. The socket's peer would be systemd, which only listens in its place. */
static bool
ping(int connection, struct ucred *writer)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof *writer)];
    } control = {.space = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        send(connection, PING, strlen(PING), MSG_NOSIGNAL) < 0)
        return false;

    errno = ETIMEDOUT;
    if (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, PING_MILLISECONDS) <= 0)
        return false;
    errno = EPROTO;
    if (recvmsg(connection, &message, 0) != 1 || control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(writer, CMSG_DATA(&control.header), sizeof *writer);
    return true;
}

static bool
has_own_users(int process)
{
    struct stat theirs, ours;
    return fstatat(process, "ns/user", &theirs, 0) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
           theirs.st_ino != ours.st_ino;
}

int
podman_open_mounts(const char *socket, GError **error)
{
    struct ucred writer;
    g_autofd int connection = control_socket_connect(socket, SOCK_STREAM);
    if (connection < 0 || !ping(connection, &writer)) {
        g_set_error(error, JAIL_ERROR, 0,
                    "Podman does not answer at %s: %m. Run: systemctl --user restart podman.socket",
                    socket);
        return -1;
    }

    g_autofree char *path = g_strdup_printf("/proc/%d", writer.pid);
    g_autofd int process = open(path, O_PATH | O_CLOEXEC);
    int mounts = writer.uid == getuid() && writer.uid != 0 && has_own_users(process)
                     ? openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)
                     : -1;
    if (mounts < 0)
        g_set_error(error, JAIL_ERROR, 0,
                    "what answers at %s is not a rootless Podman of yours on this machine. As an "
                    "ordinary user, run: systemctl --user enable --now podman.socket",
                    socket);
    return mounts;
}
