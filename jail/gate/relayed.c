#include "jail/gate/relayed.h"

#include <errno.h>

#include "jail/gate/denials.h"
#include "jail/gate/listener.h"
#include "jail/gate/listeners.h"
#include "jail/gate/loop.h"

static Watch relay;

static void
on_packet(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_close(watch);
        return;
    }

    if (packet.kind == PACKET_LISTEN)
        listener_new(g_steal_fd(&packet.fds[0]), ROUTE_LOOPBACK, LOOPBACK_TEXT,
                     (uint16_t)packet.value);
    else
        denials_tell(LOOPBACK_TEXT, (uint16_t)packet.value, packet.reason);
    packet_close_fds(&packet);
}

bool
relayed_init(const GString *brief, int channel)
{
    for (const char *port = NULL; (port = brief_next(brief, BRIEF_RELAYED, port)) != NULL;)
        listeners_declare((uint16_t)brief_to_number(port));
    relay = (Watch){.fd = channel, .ready = on_packet};
    return brief_get(brief, BRIEF_RELAYED) == NULL || loop_watch(&relay, EPOLLIN);
}
