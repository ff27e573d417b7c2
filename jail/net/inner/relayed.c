#include "jail/net/inner/relayed.h"

#include <errno.h>

#include "jail/net/denials.h"
#include "jail/net/inner/listener.h"
#include "jail/net/inner/listeners.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/loop.h"

static Watch relay;
static const char *sealed_host;
static uint16_t sealed_port;
static bool has_sealed_listener;

static void
on_packet(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_close(watch);
        return;
    }

    bool is_sealed = g_strcmp0(packet.text, sealed_host) == 0;
    if (packet.kind != PACKET_LISTEN) {
        denials_tell(is_sealed ? sealed_host : LOOPBACK_TEXT, (uint16_t)packet.value,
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
relayed_init(const GString *conf, int channel)
{
    for (const char *port = NULL; (port = conf_next(conf, CONF_RELAYED, port)) != NULL;)
        listeners_declare((uint16_t)conf_to_number(port));
    sealed_host = conf_get(conf, CONF_SEALED_HOST);
    sealed_port = (uint16_t)conf_to_number(conf_get(conf, CONF_SEALED_PORT));
    if (sealed_host != NULL)
        listeners_declare((uint16_t)conf_to_number(conf_get(conf, CONF_SEALED)));

    relay = (Watch){.fd = channel, .ready = on_packet};
    return (conf_get(conf, CONF_RELAYED) == NULL && sealed_host == NULL) ||
           loop_watch(&relay, EPOLLIN);
}
