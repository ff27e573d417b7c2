#include "jail/net/denials.h"

#include <glib.h>

#include "jail/sys/conf.h"

static Packet told[DENIALS_MAX];
static int told_count;
static int untold;
static int outer_half = -1;
static Whitelist *const *hosts;
static Whitelist *deny_list;
static bool was_served[UINT16_MAX + 1];
static bool has_refusals;

void
denials_init(const GString *conf, int outer, Whitelist *const *whitelist)
{
    deny_list = conf_get_deny_list(conf);
    hosts = whitelist;
    outer_half = outer;
}

void
denials_tell(const char *host, uint16_t port, const char *reason)
{
    if (reason == NULL && whitelist_match(deny_list, host, port) == MATCH_DENIED)
        reason = DENY_LIST_REASON;
    if (reason == NULL && whitelist_match(*hosts, host, port) == MATCH_DENIED)
        reason = "you answered never; slop hosts remove --project lifts that";

    Packet packet = packet_make(PACKET_DENIED, port);
    g_strlcpy(packet.text, host, sizeof packet.text);
    g_strlcpy(packet.reason, reason != NULL ? reason : "", sizeof packet.reason);
    channel_send(outer_half, &packet, true);
    denials_pass_on(&packet);
}

void
denials_pass_on(const Packet *packet)
{
    for (int i = 0; i < told_count; i++)
        if (told[i].value == packet->value && g_str_equal(told[i].text, packet->text) &&
            g_str_equal(told[i].reason, packet->reason))
            return;
    if (told_count == DENIALS_MAX) {
        untold += untold < G_MAXINT;
        return;
    }
    told[told_count++] = *packet;
    channel_send(CHANNEL_FD, packet, false);
}

void
denials_note_loopback(uint16_t port, bool is_served)
{
    if (was_served[port])
        return;
    was_served[port] = is_served;
    has_refusals |= !is_served;
    Packet packet = packet_make(is_served ? PACKET_SERVED : PACKET_REFUSED, port);
    channel_send(outer_half, &packet, true);
}

bool
denials_ask_for_verdicts(void)
{
    Packet packet = packet_make(PACKET_FINISHED, 0);
    return has_refusals && channel_send(outer_half, &packet, true);
}

int
denials_untold(void)
{
    return untold;
}
