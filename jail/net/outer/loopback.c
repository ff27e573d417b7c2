#include "jail/net/outer/loopback.h"

#include <glib/gstdio.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/net/gate.h"
#include "jail/net/outer/dialer.h"
#include "jail/net/outer/log.h"
#include "jail/net/outer/notice.h"
#include "jail/policy/address.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"

#define OWN_LOOPBACK "the Jail has a loopback of its own; to reach yours, "

typedef struct {
    LogEntry entry; /* its count is of the attempts that wait to be logged */
    char *line;     /* in the Jail's list, or NULL */
    gint64 first;   /* of those attempts */
    gint64 last;
} RefusedPort;

typedef enum {
    PORT_UNTRIED,
    PORT_TOLD,
    PORT_UNTOLD,
    PORT_PUBLISHED, /* the Gate itself listens there, or connects there for the host */
} PortState;

static uint8_t states[UINT16_MAX + 1];
static unsigned told_counts[2];
static GSList *refusals;
static bool is_blocked;

void
loopback_init(const GString *conf)
{
    is_blocked = conf_get(conf, CONF_PERSISTENT) == NULL && conf_get(conf, CONF_PASTA) == NULL;
    loopback_add_ports(conf);
}

void
loopback_add_ports(const GString *conf)
{
    for (const char *pair = NULL; (pair = conf_next(conf, CONF_FORWARD, pair)) != NULL;)
        loopback_note_served(port_pair_unpack(conf_to_number(pair)).listened);
    for (const char *pair = NULL; (pair = conf_next(conf, CONF_PUBLISH, pair)) != NULL;)
        states[port_pair_unpack(conf_to_number(pair)).listened] =
            states[port_pair_unpack(conf_to_number(pair)).target] = PORT_PUBLISHED;
}

/* Asks the kernel which socket would get a connection to there. */
static bool
host_listens_at(Address address, uint16_t port)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof address.bytes;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } message = {
        {.nlmsg_len = sizeof message,
         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
         .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = address_is_ipv4(address) ? AF_INET : AF_INET6,
         .sdiag_protocol = IPPROTO_TCP,
         .id = {.idiag_sport = htons(port),
                .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    memcpy(message.body.id.idiag_src, address.bytes + sizeof address.bytes - size, size);

    g_autofd int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    return netlink >= 0 && send(netlink, &message, sizeof message, 0) > 0 &&
           recv(netlink, &message, sizeof message, MSG_DONTWAIT) > 0 &&
           message.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

static RefusedPort *
find(uint16_t port)
{
    for (const GSList *item = refusals; item != NULL; item = item->next)
        if (((RefusedPort *)item->data)->entry.port == port)
            return item->data;
    return NULL;
}

static RefusedPort *
add(uint16_t port)
{
    RefusedPort *refusal = g_new0(RefusedPort, 1);
    refusal->entry = (LogEntry){
        LOOPBACK_NAME, port, .is_for_user_only = true,
        .reason =
            is_blocked
                ? g_strdup_printf(OWN_LOOPBACK "launch with --net whitelist --forward %u", port)
                : g_strdup_printf(OWN_LOOPBACK
                                  "run `slop grant --forward %u`, or launch with --forward %u",
                                  port, port)};
    if (states[port] == PORT_TOLD)
        refusal->line = log_tell_jail(&refusal->entry);
    refusals = g_slist_append(refusals, refusal);
    return refusal;
}

void
loopback_note_refused(uint16_t port)
{
    if (states[port] == PORT_UNTRIED)
        states[port] =
            told_counts[port >= FIRST_HIGH_PORT]++ < LOOPBACK_TOLD_MAX ? PORT_TOLD : PORT_UNTOLD;

    RefusedPort *refusal = find(port);
    if (refusal == NULL && states[port] != PORT_PUBLISHED &&
        (host_listens_at(LOOPBACK_IPV4, port) || host_listens_at(LOOPBACK_IPV6, port)))
        refusal = add(port);
    if (refusal == NULL)
        return;
    refusal->last = g_get_monotonic_time();
    if (refusal->entry.traffic.count++ == 0)
        refusal->first = refusal->last;
}

void
loopback_note_served(uint16_t port)
{
    g_autofree RefusedPort *refusal = find(port);
    if (refusal == NULL)
        return;
    if (refusal->line != NULL)
        log_untell_jail(refusal->line);
    refusals = g_slist_remove(refusals, refusal);
    g_free(refusal->line);
    g_free((char *)refusal->entry.reason);
}

bool
loopback_can_publish(uint16_t port)
{
    return !is_blocked && states[port] != PORT_PUBLISHED;
}

/* Returns whether it is the first of its kind. */
static bool
write_down(RefusedPort *refusal)
{
    bool is_new = refusal->entry.traffic.count > 0 && log_note(&refusal->entry);
    refusal->entry.traffic.count = 0;
    return is_new;
}

int
loopback_tend(void)
{
    gint64 soonest = G_MAXINT64;
    for (const GSList *item = refusals; item != NULL; item = item->next) {
        RefusedPort *refusal = item->data;
        gint64 left = MIN(refusal->last + LOOPBACK_QUIET_SECONDS * G_TIME_SPAN_SECOND,
                          refusal->first + LOOPBACK_WAIT_SECONDS * G_TIME_SPAN_SECOND) -
                      g_get_monotonic_time();
        if (left > 0)
            soonest = MIN(soonest, left);
        else if (write_down(refusal))
            notice_refused_port(refusal->entry.port, !is_blocked);
    }
    return soonest < G_MAXINT64 ? (int)(soonest / G_TIME_SPAN_MILLISECOND) + 1 : -1;
}

void
loopback_flush(void)
{
    for (const GSList *item = refusals; item != NULL; item = item->next)
        write_down(item->data);
}

void
loopback_report(void)
{
    for (const GSList *item = refusals; item != NULL; item = item->next) {
        const LogEntry *entry = &((RefusedPort *)item->data)->entry;
        Packet packet = packet_make(PACKET_DENIED, entry->port);
        g_strlcpy(packet.text, entry->host, sizeof packet.text);
        g_strlcpy(packet.reason, entry->reason, sizeof packet.reason);
        dialer_send(&packet);
    }
    Packet last = packet_make(PACKET_FINISHED, 0);
    dialer_send(&last);
}
