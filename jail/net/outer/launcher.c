#include "jail/net/outer/launcher.h"

#include <errno.h>

#include "jail/net/outer/dialer.h"
#include "jail/net/outer/hosts.h"
#include "jail/net/outer/loopback.h"
#include "jail/net/outer/notice.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"

static Watch channel;

/* The inner half takes the listeners, and answers. */
static void
on_ports(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_release(watch); /* it stays open, so that its number is no other's */
        return;
    }
    g_autoptr(GString) conf = conf_read(packet.fds[0]);
    if (conf == NULL) {
        packet_close_fds(&packet);
        return;
    }
    hosts_add_ports(conf);
    loopback_add_ports(conf);
    dialer_send(&packet);
}

bool
launcher_serve(void)
{
    return loop_add(&channel, GATE_LAUNCHER_FD, on_ports);
}

void
launcher_tell_of_server(uint16_t port)
{
    if (!loopback_can_publish(port))
        return;
    notice_server(port);
    channel_tell(channel.fd, PACKET_LISTENING, port);
}
