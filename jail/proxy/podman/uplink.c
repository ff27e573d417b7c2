#include "jail/proxy/podman/uplink.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "jail/policy/network.h"
#include "jail/policy/pasta.h"
#include "jail/proxy/podman/errand.h"
#include "jail/sys/error.h"
#include "jail/sys/namespace.h"

#define OWN_NETWORK "../ns/net"

static bool
make_namespace(const void *path, int *result, GError **error)
{
    return (namespace_new_network() && mknod(path, S_IFREG | 0444, 0) == 0 &&
            mount(OWN_NETWORK, path, NULL, MS_BIND, NULL) == 0 &&
            (*result = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC)) >= 0) ||
           errand_fail(error, "make a network namespace");
}

static bool
guard_device(const void *namespace, int *result, GError **error)
{
    return (setns(*(const int *)namespace, CLONE_NEWNET) == 0 &&
            network_guard_device(PASTA_DEVICE)) ||
           errand_fail(error, "set up the containers' routes");
}

int
uplink_start(const char *pasta, const char *path, int podman, GError **error)
{
    g_autofd int namespace = -1;
    if (!errand_run(podman, make_namespace, path, &namespace, error))
        return -1;

    g_autofd int words = pasta_start(pasta, namespace);
    if (words < 0) {
        g_set_error(error, JAIL_ERROR, 0, "pasta did not start for the containers");
        return -1;
    }
    return errand_run(podman, guard_device, &namespace, NULL, error) ? g_steal_fd(&words) : -1;
}
