#include "jail/gate/relayed.h"

#include <errno.h>

#include "jail/gate/address.h"
#include "jail/gate/denials.h"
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
        listeners_adopt(g_steal_fd(&packet.fds[0]), LOOPBACK_TEXT, (uint16_t)packet.value);
    else
        denials_tell(PACKET_BLOCKED, packet.text, (uint16_t)packet.value);
    packet_close_fds(&packet);
}

bool
relayed_init(int channel)
{
    relay = (Watch){.fd = channel, .ready = on_packet};
    return loop_watch(&relay, EPOLLIN);
}
