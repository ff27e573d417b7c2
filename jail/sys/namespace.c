#include "jail/sys/namespace.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "jail/sys/spawn.h"
#include "vault/error.h"

#define ONLY_NOBODY "65534 65534 1" /* the kernel takes no empty map */

int
namespace_open_owner(int namespace)
{
    return ioctl(namespace, NS_GET_USERNS);
}

bool
namespace_enter(int namespace, int type)
{
    return setns(namespace, type) == 0;
}

bool
namespace_enter_owner(int namespace)
{
    g_autofd int owner = namespace_open_owner(namespace);
    return owner >= 0 && namespace_enter(owner, CLONE_NEWUSER);
}

bool
namespace_join(int namespace, int type)
{
    return namespace_enter_owner(namespace) && namespace_enter(namespace, type);
}

bool
namespace_copy_mounts(int namespace)
{
    return namespace_enter_owner(namespace) && unshare(CLONE_NEWNS) == 0;
}

bool
namespace_new_network(void)
{
    if (unshare(CLONE_NEWNET) < 0)
        return false;

    g_autofd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 &&
           ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
}

static bool
map_nobody(int process, const char *name)
{
    g_autofd int map = openat(process, name, O_WRONLY | O_CLOEXEC);
    return map >= 0 && write(map, ONLY_NOBODY, strlen(ONLY_NOBODY)) > 0;
}

/* Only a process can make one. That exits at once, and keeps it until it is reaped. */
int
namespace_new_without_owners(void)
{
    pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER, 0, 0, 0, 0);
    if (pid == 0)
        syscall(SYS_exit, 0);
    if (pid < 0)
        return -1;

    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    g_autofd int process = open(path, O_PATH | O_CLOEXEC);
    int namespace = map_nobody(process, "uid_map") && map_nobody(process, "gid_map")
                        ? openat(process, "ns/user", O_RDONLY | O_CLOEXEC)
                        : -1;
    waitpid(pid, NULL, __WALL);
    return namespace;
}

bool
namespace_drop_capabilities(bool to_listen)
{
    uint32_t kept = to_listen ? CAP_TO_MASK(CAP_NET_BIND_SERVICE) | CAP_TO_MASK(CAP_NET_ADMIN) : 0;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = kept, .permitted = kept},
    };
    return syscall(SYS_capset, &header, sets) == 0;
}

static bool
enter_for_call(int namespace, bool is_in_copy, GError **error)
{
    g_autofd int names = open("/proc/self/fd", O_PATH | O_CLOEXEC);
    bool has_entered =
        is_in_copy ? namespace_copy_mounts(namespace) : namespace_join(namespace, CLONE_NEWNS);
    return (has_entered && fchdir(names) == 0) ||
           fail_with(error, "cannot enter a mount namespace: %m");
}

static bool
call_in_child(int namespace, bool is_in_copy, NamespaceWork *work, const void *data, int *result,
              GError **error)
{
    int ends[2] = {-1, -1};
    pid_t pid = channel_pair(ends) ? fork() : -1;
    Packet answer = packet_make(PACKET_READY, 0);
    if (pid == 0) {
        GError *failure = NULL;
        if (!enter_for_call(namespace, is_in_copy, &failure) ||
            !work(data, &answer.fds[0], &failure)) {
            answer = packet_make(PACKET_DENIED, 0);
            g_strlcpy(answer.reason, failure->message, sizeof answer.reason);
        }
        channel_send(ends[1], &answer, false);
        _exit(0);
    }
    if (pid < 0)
        fail_with(error, "cannot start a process: %m");
    g_autofd int channel = ends[0];
    g_clear_fd(&ends[1], NULL);
    if (pid < 0)
        return false;

    bool answered = channel_receive(channel, &answer, NAMESPACE_CALL_SECONDS * 1000);
    helper_end(&(Helper){pid, -1}, 0);
    if (result != NULL)
        *result = g_steal_fd(&answer.fds[0]);
    packet_close_fds(&answer);

    if (!answered)
        return fail_with(error, "a mount took more than %d seconds", NAMESPACE_CALL_SECONDS);
    return answer.kind == PACKET_READY || fail_with(error, "%s", answer.reason);
}

bool
namespace_call(int namespace, NamespaceWork *work, const void *data, int *result, GError **error)
{
    return call_in_child(namespace, false, work, data, result, error);
}

bool
namespace_call_in_copy(int namespace, NamespaceWork *work, const void *data, int *result,
                       GError **error)
{
    return call_in_child(namespace, true, work, data, result, error);
}
