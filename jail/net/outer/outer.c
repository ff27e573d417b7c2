#include "jail/net/outer/outer.h"

#include <errno.h>

#include "jail/net/outer/control.h"
#include "jail/net/outer/dialer.h"
#include "jail/net/outer/hosts.h"
#include "jail/net/outer/log.h"
#include "jail/net/outer/loopback.h"
#include "jail/net/outer/notice.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"

static void
on_inner(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            *(bool *)watch->owner = false;
        return;
    }
    packet_close_fds(&packet);

    LogEntry entry = {packet.text, (uint16_t)packet.value,
                      .reason = *packet.reason != '\0' ? packet.reason : NULL};
    if (packet.kind == PACKET_DIAL) {
        if (dialer_admit())
            hosts_decide(&packet);
        else /* the inner half keeps to the limit, unless it was taken over */
            *(bool *)watch->owner = false;
    } else if (packet.kind == PACKET_READY) {
        control_confirm(packet.id, packet.value);
    } else if (packet.kind == PACKET_REFUSED) {
        loopback_note_refused(entry.port);
    } else if (packet.kind == PACKET_SERVED) {
        loopback_note_served(entry.port);
    } else if (packet.kind == PACKET_FINISHED) {
        loopback_report();
    } else if (packet.kind == PACKET_TRAFFIC) {
        entry.allowed = true;
        entry.traffic = packet.traffic;
        log_note(&entry);
    } else {
        entry.traffic.count = 1;
        if (log_note(&entry))
            notice_denial(entry.host, entry.port, entry.reason);
    }
}

void
outer_serve(const GString *conf, int inner, int control)
{
    g_autofree char *denied = g_strconcat(conf_get(conf, CONF_LAUNCH_DIR), LAUNCH_DIR_DENIED, NULL);
    log_init(conf_get(conf, CONF_LOG), denied, conf_get(conf, CONF_LABEL));
    reach_init(conf);
    dialer_init(conf, inner);
    notice_init(conf);
    loopback_init(conf);

    bool running = true;
    Watch channel = {inner, on_inner, &running};
    if (!loop_init() || !loop_watch(&channel, EPOLLIN) || !control_serve(control) || !hosts_watch())
        return;
    while (running) {
        int wait = loopback_tend(); /* first, since it may leave the log something to write */
        loop_turn(loop_sooner(wait, loop_sooner(log_tend(), hosts_tend())));
    }
    loopback_flush();
    log_flush();
}
