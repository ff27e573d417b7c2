#include "jail/proxy/setup.h"

#include <glib.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/policy/address.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/loop.h"
#include "jail/sys/namespace.h"

void
relay_setup_die(const char *what)
{
    dprintf(STDERR_FILENO, "the relay cannot %s: %m\n", what);
    _exit(1);
}

int
relay_setup_enter(void)
{
    signal(SIGPIPE, SIG_IGN);
    loop_raise_file_limit();

    Packet enter;
    if (!channel_receive(CHANNEL_FD, &enter, -1))
        _exit(0);
    if (!namespace_join(enter.fds[0], CLONE_NEWNET))
        relay_setup_die("enter the Jail's network namespace");
    close(enter.fds[0]);
    return enter.fds[1];
}

/* The device may not be up yet. */
int
relay_setup_listen(uint16_t port)
{
    SocketAddress local;
    socklen_t size = address_with_port(LOOPBACK_IPV4, port, &local);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, size) < 0 || listen(fd, SOMAXCONN) < 0)
        relay_setup_die("listen");
    return fd;
}

void
relay_setup_leave(void)
{
    if (!namespace_new_network())
        relay_setup_die("make its own network namespace");
}

void
relay_setup_hand_to_gate(uint16_t port, const char *host)
{
    Packet packet = packet_make(PACKET_LISTEN, port);
    packet.fds[0] = relay_setup_listen(port);
    g_strlcpy(packet.text, host, sizeof packet.text);
    if (!channel_send(RELAY_CHANNEL_FD, &packet, true))
        relay_setup_die("reach the Gate");
    packet_close_fds(&packet);
}
