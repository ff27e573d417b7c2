/* slop-relay: passes HTTP from ports of a Jail's loopback to the same ports of the host's, as far
 * as the rules on its standard input permit: an array of what rules.h describes.
 *
 * It listens in the Jail's network namespace, and then moves to an empty one of its own, where the
 * Gate listens for it. So it reaches those ports and nothing else, and the Jail reaches them only
 * through it. It cannot open a file, and holds no secret. It lasts as long as the Jail. */
#include <event2/event.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/channel.h"
#include "jail/gate/address.h"
#include "jail/gate/network.h"
#include "jail/relay/exchange.h"
#include "jail/seccomp/seccomp.h"

#define EVERY_METHOD UINT16_MAX /* so that each gets a refusal of ours */

static _Noreturn void
die(const char *what)
{
    dprintf(STDERR_FILENO, "the relay cannot %s: %m\n", what);
    _exit(1);
}

/* The device may not be up yet. */
static int
listen_at(uint16_t port)
{
    SocketAddress local;
    socklen_t size = address_with_port(LOOPBACK_IPV4, port, &local);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, size) < 0 || listen(fd, SOMAXCONN) < 0)
        die("listen");
    return fd;
}

static uint16_t
port_of(const json_t *rules)
{
    return (uint16_t)json_integer_value(json_object_get(rules, "port"));
}

static void
serve(struct event_base *base, const json_t *rules)
{
    Service *service = g_new(Service, 1);
    *service =
        (Service){.rules = rules, .port = port_of(rules), .base = base, .gate = RELAY_CHANNEL_FD};

    struct evhttp *server = evhttp_new(base);
    evhttp_set_allowed_methods(server, EVERY_METHOD);
    evhttp_set_max_headers_size(server, EXCHANGE_HEADERS_MAX);
    evhttp_set_max_body_size(server, EXCHANGE_BODY_MAX);
    evhttp_set_flags(server, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_timeout(server, 2 * EXCHANGE_IDLE_SECONDS);
    evhttp_set_default_content_type(server, NULL);
    evhttp_set_gencb(server, exchange_start, service);
    if (evhttp_accept_socket(server, listen_at(service->port)) < 0)
        die("listen");
}

static void
hand_to_gate(uint16_t port)
{
    Packet packet = packet_make(PACKET_LISTEN, port);
    packet.fds[0] = listen_at(port);
    if (!channel_send(RELAY_CHANNEL_FD, &packet, true))
        die("reach the Gate");
    packet_close_fds(&packet);
}

static void
on_end(evutil_socket_t fd, short events, void *unused)
{
    channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
    _exit(0);
}

/* Its warnings would be about the Jail's requests, and as many as the Jail likes. */
static void
ignore_warning(int severity, const char *text)
{
}

int
main(void)
{
    json_t *all = isatty(STDIN_FILENO) ? NULL : json_loadf(stdin, 0, NULL);
    if (all == NULL) {
        fputs("slop-relay is started by slop.\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    network_raise_file_limit();
    event_set_log_callback(ignore_warning);

    Packet enter;
    if (!channel_receive(CHANNEL_FD, &enter, -1))
        _exit(0);
    struct event_base *base = event_base_new();
    if (base == NULL || !network_join(enter.fds[0]))
        die("enter the Jail's network namespace");
    close(enter.fds[0]);

    size_t i;
    const json_t *rules;
    json_array_foreach(all, i, rules)
        serve(base, rules);
    if (!network_leave())
        die("make its own network namespace");
    json_array_foreach(all, i, rules)
        hand_to_gate(port_of(rules));

    if (event_base_once(base, enter.fds[1], EV_READ, on_end, NULL, NULL) < 0 ||
        event_base_once(base, RELAY_CHANNEL_FD, EV_READ, on_end, NULL, NULL) < 0 ||
        !network_drop_capabilities(false) || !seccomp_confine(&seccomp_relay))
        die("confine itself");
    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    event_base_dispatch(base);
    die("wait for requests");
}
