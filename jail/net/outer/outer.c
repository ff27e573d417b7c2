#include "jail/net/outer/outer.h"

#include <errno.h>

#include "jail/net/inner/connection.h"
#include "jail/net/outer/control.h"
#include "jail/net/outer/deny-list.h"
#include "jail/net/outer/dialer.h"
#include "jail/net/outer/hosts.h"
#include "jail/net/outer/log.h"
#include "jail/net/outer/loopback.h"
#include "jail/net/outer/notice.h"
#include "jail/net/outer/questions.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"

static const GString *conf;

static bool
is_declared(const char *key, uint16_t port)
{
    for (const char *value = NULL; (value = conf_next(conf, key, value)) != NULL;)
        if (port_pair_unpack(conf_to_number(value)).target == port)
            return true;
    return false;
}

static bool
is_granted_locally(const char *host, uint16_t port)
{
    return (g_str_equal(host, LOOPBACK_TEXT) && is_declared(CONF_RELAYED, port)) ||
           (g_str_equal(host, LOOPBACK_NAME) && is_declared(CONF_FORWARD, port)) ||
           (g_str_equal(host, SSH_AGENT_HOST) && conf_get(conf, CONF_SSH_AGENT) != NULL);
}

static bool
is_sealed(const Packet *request)
{
    return g_str_equal(request->reason, CONF_SEALED) &&
           is_declared(CONF_SEALED_PORT, (uint16_t)request->value) &&
           g_strcmp0(request->text, conf_get(conf, CONF_SEALED_HOST)) == 0;
}

static void
decide(const Packet *request)
{
    Match match = hosts_match(request->text, (uint16_t)request->value);
    if (is_granted_locally(request->text, (uint16_t)request->value))
        dialer_start(request, REACH_LOCAL);
    else if (is_sealed(request))
        dialer_start(request, REACH_SEALED);
    else if (match > MATCH_NONE)
        dialer_start(request, match == MATCH_EXACT ? REACH_PRIVATE : REACH_PUBLIC);
    else if (match == MATCH_DENIED || !questions_hold(request))
        dialer_refuse(request);
}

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
            decide(&packet);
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
outer_serve(const GString *given, int inner, int control)
{
    conf = given;
    g_autofree char *denied = g_strconcat(conf_get(conf, CONF_LAUNCH_DIR), LAUNCH_DIR_DENIED, NULL);
    log_init(conf_get(conf, CONF_LOG), denied, conf_get(conf, CONF_LABEL));
    deny_list_init(conf);
    dialer_init(conf, inner);
    notice_init(conf);
    loopback_init(conf);
    questions_init(conf, decide);

    bool running = true;
    Watch channel = {inner, on_inner, &running};
    if (!loop_init() || !loop_watch(&channel, EPOLLIN) || !control_serve(control) || !hosts_watch())
        return;
    while (running) {
        int wait = loopback_tend(); /* first, since it may leave the log something to write */
        loop_turn(loop_sooner(wait, loop_sooner(log_tend(), questions_tend())));
    }
    loopback_flush();
    log_flush();
}
