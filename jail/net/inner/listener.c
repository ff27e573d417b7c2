#include "jail/net/inner/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "jail/policy/network.h"
#include "jail/sys/loop.h"

struct Listener {
    Watch watch;
    ConnectionRoute route;
    const char *host;
    uint16_t port;
    HostFinder *find_host; /* in place of those two; or NULL */
};

static int reserve = -1; /* a descriptor to give up when there are no more */
static bool was_bound[2][UINT16_MAX + 1];

static bool
turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

static bool
attach(int fd, const struct sock_fprog *filter)
{
    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof *filter) == 0;
}

int
listener_bind(Address address, uint16_t port, const struct sock_fprog *filter, bool exclusive)
{
    SocketAddress local;
    socklen_t size = address_with_port(address, port, &local);
    g_autofd int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* SO_REUSEPORT lets a shared listener stand beside the others. */
    if (fd < 0 || !turn_on(fd, SOL_SOCKET, exclusive ? SO_REUSEADDR : SO_REUSEPORT) ||
        !turn_on(fd, IPPROTO_TCP, TCP_NODELAY) || !turn_on(fd, IPPROTO_IP, IP_FREEBIND) ||
        (!exclusive && !network_mark_own(fd)) ||
        (!address_is_ipv4(address) && !turn_on(fd, IPPROTO_IPV6, IPV6_V6ONLY)) ||
        (filter != NULL && !attach(fd, filter)) || bind(fd, &local.any, size) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    was_bound[address_is_loopback(address)][port] |= !exclusive;
    return g_steal_fd(&fd);
}

bool
listener_was_bound(uint16_t port, bool on_loopback)
{
    return was_bound[on_loopback][port];
}

static void
keep_reserve(void)
{
    if (reserve < 0)
        reserve = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static void
on_connection(Watch *watch, uint32_t events)
{
    const Listener *listener = watch->owner;
    int fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool is_full = fd < 0 && errno == EMFILE;
    if (is_full) {
        /* Left waiting, the connection would wake the loop for ever. */
        g_clear_fd(&reserve, NULL);
        fd = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC);
    }

    const char *host = listener->host;
    uint16_t port = listener->port;
    char room[INET6_ADDRSTRLEN];
    if (fd >= 0 && listener->find_host != NULL) {
        SocketAddress local = {0};
        getsockname(fd, &local.any, &(socklen_t){sizeof local});
        host = listener->find_host(address_of(&local.any), room);
        port = address_port_of(&local);
    }

    if (fd >= 0 && is_full)
        connection_refuse(fd, host, port, CONNECTION_NO_DESCRIPTOR);
    else if (fd >= 0)
        connection_open(fd, listener->route, host, port);
    keep_reserve();
}

Listener *
listener_new(int fd, ConnectionRoute route, const char *host, uint16_t port)
{
    if (fd < 0)
        return NULL;

    keep_reserve();
    Listener *listener = g_new(Listener, 1);
    *listener = (Listener){{fd, on_connection, listener}, route, host, port};
    if (!loop_watch(&listener->watch, EPOLLIN))
        g_clear_pointer(&listener, listener_free);
    return listener;
}

Listener *
listener_new_by_destination(int fd, HostFinder *find_host)
{
    Listener *listener = listener_new(fd, ROUTE_HOST, NULL, 0);
    if (listener != NULL)
        listener->find_host = find_host;
    return listener;
}

void
listener_free(Listener *listener)
{
    loop_close(&listener->watch);
    g_free(listener);
}

bool
listener_set_filter(Listener *listener, const struct sock_fprog *filter)
{
    return attach(listener->watch.fd, filter);
}
