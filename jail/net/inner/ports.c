#include "jail/net/inner/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/net/inner/listener.h"
#include "jail/net/inner/logging.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/network.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/namespace.h"
#include "jail/sys/seccomp/seccomp.h"
#include "vault/error.h"

#define CONNECT_SECONDS 2 /* only a server with a full queue takes any time */

static bool is_declared[UINT16_MAX + 1];
static Watch relays;
static const char *sealed_host;
static uint16_t sealed_port;
static bool has_sealed_listener;
static GArray *held; /* of Packet: the listeners of a grant, until the Gate asks for them */

/* Takes the listener @fd, which may be -1, of a forwarded or a published @pair. */
typedef bool PortTaker(int fd, PortPair pair, bool is_published);

static bool
take_here(int fd, PortPair pair, bool is_published)
{
    is_declared[pair.listened] |= !is_published && fd >= 0;
    return listener_new(fd, is_published ? ROUTE_INWARD : ROUTE_LOOPBACK, LOOPBACK_NAME,
                        pair.target) != NULL;
}

static bool
listen_at_all(const GString *conf, bool are_published, PortTaker *take, GError **error)
{
    const char *key = are_published ? CONF_PUBLISH : CONF_FORWARD;
    for (const char *value = NULL; (value = conf_next(conf, key, value)) != NULL;) {
        PortPair pair = port_pair_unpack(conf_to_number(value));
        if (!take(listener_bind(LOOPBACK_IPV4, pair.listened, NULL, are_published), pair,
                  are_published))
            return fail_with(error, "cannot %s port %u: %m. %s it at another, as with --%s %u:%u",
                             key, pair.listened, are_published ? "Publish" : "Forward", key,
                             pair.listened % 50000 + 10000, pair.target);
        if (!are_published)
            take(listener_bind(LOOPBACK_IPV6, pair.listened, NULL, false), pair, false);
    }
    return true;
}

bool
ports_publish(const GString *conf, GError **error)
{
    return listen_at_all(conf, true, take_here, error);
}

static void
on_relay(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_close(watch);
        return;
    }

    bool is_sealed = g_strcmp0(packet.text, sealed_host) == 0;
    if (packet.kind != PACKET_LISTEN) {
        logging_deny(is_sealed ? sealed_host : LOOPBACK_TEXT, (uint16_t)packet.value,
                     packet.reason);
    } else if (!is_sealed) {
        listener_new(g_steal_fd(&packet.fds[0]), ROUTE_LOOPBACK, LOOPBACK_TEXT,
                     (uint16_t)packet.value);
    } else if (!has_sealed_listener) { /* which comes before the Jail has said anything */
        has_sealed_listener = true;
        listener_new(g_steal_fd(&packet.fds[0]), ROUTE_SEALED, sealed_host, sealed_port);
    }
    packet_close_fds(&packet);
}

bool
ports_listen_inside(const GString *conf)
{
    for (const char *port = NULL; (port = conf_next(conf, CONF_RELAYED, port)) != NULL;)
        is_declared[(uint16_t)conf_to_number(port)] = true;
    sealed_host = conf_get(conf, CONF_SEALED_HOST);
    sealed_port = (uint16_t)conf_to_number(conf_get(conf, CONF_SEALED_PORT));
    if (sealed_host != NULL)
        is_declared[(uint16_t)conf_to_number(conf_get(conf, CONF_SEALED))] = true;

    bool has_relay = conf_get(conf, CONF_RELAYED) != NULL || sealed_host != NULL;
    return listen_at_all(conf, false, take_here, NULL) &&
           (!has_relay || loop_add(&relays, RELAY_CHANNEL_FD, on_relay));
}

bool
ports_is_declared(Address address, uint16_t port)
{
    return address_is_loopback(address) && is_declared[port];
}

static int
connect_to(Address address, uint16_t port)
{
    SocketAddress server;
    socklen_t size = address_with_port(address, port, &server);
    g_autofd int fd = socket(server.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){CONNECT_SECONDS},
               sizeof(struct timeval));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return connect(fd, &server.any, size) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0
               ? g_steal_fd(&fd)
               : -1;
}

static _Noreturn void
serve(int channel)
{
    if (dup2(channel, STDIN_FILENO) < 0)
        _exit(1);
    closefrom(STDIN_FILENO + 1);
    if (!namespace_drop_capabilities(false) || !seccomp_confine(&seccomp_inbound_connector))
        _exit(1);

    for (Packet question; channel_receive(STDIN_FILENO, &question, -1);) {
        packet_close_fds(&question);
        Packet reply = packet_make(PACKET_DIALED, 0);
        reply.id = question.id;
        reply.fds[0] = connect_to(LOOPBACK_IPV4, (uint16_t)question.value);
        if (reply.fds[0] < 0)
            reply.fds[0] = connect_to(LOOPBACK_IPV6, (uint16_t)question.value);
        channel_send(STDIN_FILENO, &reply, true);
        packet_close_fds(&reply);
    }
    _exit(0);
}

int
ports_start_inbound_connector(void)
{
    int ends[2];
    pid_t child = channel_pair(ends) ? fork() : -1;
    if (child == 0)
        serve(ends[1]);
    if (child < 0)
        return -1;
    close(ends[1]);
    return ends[0];
}

static bool
hold(int fd, PortPair pair, bool is_published)
{
    Packet packet = packet_make(PACKET_LISTEN, (int)port_pair_pack(pair));
    packet.id = is_published;
    packet.fds[0] = fd;
    if (fd >= 0)
        g_array_append_val(held, packet);
    return fd >= 0;
}

_Noreturn void
ports_bring(const GString *conf)
{
    GError *error = NULL;
    held = g_array_new(FALSE, FALSE, sizeof(Packet));
    bool has_all = listen_at_all(conf, true, hold, &error) &&
                   (namespace_join(GRANTED_NETWORK_FD, CLONE_NEWNET) ||
                    fail_with(&error, "cannot enter the Jail's network namespace: %m")) &&
                   listen_at_all(conf, false, hold, &error);

    Packet packet = packet_make(has_all ? PACKET_READY : PACKET_DENIED, 0);
    g_strlcpy(packet.reason, has_all ? "" : error->message, sizeof packet.reason);
    if (!channel_send(CHANNEL_FD, &packet, true) || !has_all ||
        !channel_receive(CHANNEL_FD, &packet, -1))
        _exit(0);
    for (unsigned i = 0; i < held->len; i++)
        channel_send(CHANNEL_FD, &g_array_index(held, Packet, i), true);
    packet = packet_make(PACKET_READY, 0);
    channel_send(CHANNEL_FD, &packet, true);
    serve(CHANNEL_FD);
}

bool
ports_take_brought(Packet *packet)
{
    bool is_published = packet->id != 0;
    if (!is_published)
        network_mark_own(packet->fds[0]);
    return take_here(g_steal_fd(&packet->fds[0]), port_pair_unpack((unsigned)packet->value),
                     is_published);
}
