#include "jail/net/inner/servers.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/net/inner/listener.h"
#include "jail/net/inner/ports.h"

static int netlink = -1;
static int outer_half = -1;
static gint64 due;
static unsigned this_poll, told;

static struct {
    unsigned last_poll; /* that found it */
    unsigned polls;     /* in a row; it stays at SERVERS_POLLS */
} servers[FIRST_HIGH_PORT];

void
servers_init(int outer)
{
    outer_half = outer;
    netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    due = g_get_monotonic_time() + SERVERS_POLL_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
}

static void
note_listener(const struct inet_diag_msg *found)
{
    const uint8_t *bytes = (const uint8_t *)found->id.idiag_src;
    Address address = IPV4(bytes[0], bytes[1], bytes[2], bytes[3]);
    if (found->idiag_family == AF_INET6)
        memcpy(address.bytes, bytes, sizeof address.bytes);

    uint16_t port = ntohs(found->id.idiag_sport);
    if (port >= FIRST_HIGH_PORT || servers[port].polls == SERVERS_POLLS ||
        servers[port].last_poll == this_poll || ports_is_declared(address, port) ||
        listener_was_bound(port, address_is_loopback(address)))
        return;

    servers[port].polls = servers[port].last_poll + 1 == this_poll ? servers[port].polls + 1 : 1;
    servers[port].last_poll = this_poll;
    if (servers[port].polls == SERVERS_POLLS && told++ < SERVERS_TOLD_MAX)
        channel_tell(outer_half, PACKET_LISTENING, port);
}

static void
list_listeners(uint8_t family)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {
        {sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
        {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN},
    };
    static _Alignas(struct nlmsghdr) char answer[32768];
    send(netlink, &question, sizeof question, 0);
    for (ssize_t length; (length = recv(netlink, answer, sizeof answer, 0)) > 0;)
        for (const struct nlmsghdr *part = (const void *)answer; NLMSG_OK(part, length);
             part = NLMSG_NEXT(part, length))
            if (part->nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                part->nlmsg_len >= NLMSG_LENGTH(sizeof(struct inet_diag_msg)))
                note_listener(NLMSG_DATA(part));
}

int
servers_tend(void)
{
    if (netlink < 0 || told >= SERVERS_TOLD_MAX)
        return -1;
    gint64 now = g_get_monotonic_time();
    if (now >= due) {
        this_poll++;
        list_listeners(AF_INET);
        list_listeners(AF_INET6);
        due = now + SERVERS_POLL_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
    }
    return (int)((due - now) / G_TIME_SPAN_MILLISECOND) + 1;
}
