#include "jail/policy/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/policy/address.h"

#define LOOPBACK_INDEX 1
#define TCP_TABLE 100 /* IPv6's route to everywhere, which only TCP looks at */
#define DEVICE_WAIT_MICROSECONDS 50
#define DEVICE_WAIT_SECONDS 10

static bool is_holding;

typedef struct {
    struct nlmsghdr header;
    char body[128];
} RouteRequest;

static RouteRequest
request_new(uint16_t type, const void *fixed, size_t size)
{
    RouteRequest request = {.header = {.nlmsg_len = NLMSG_LENGTH(size), .nlmsg_type = type}};
    request.header.nlmsg_flags =
        NLM_F_REQUEST | NLM_F_ACK | (type == RTM_DELRULE ? 0 : NLM_F_CREATE);
    memcpy(request.body, fixed, size);
    return request;
}

static void
request_add(RouteRequest *request, uint16_t type, const void *value, size_t size)
{
    char *end = request->body + NLMSG_ALIGN(request->header.nlmsg_len) - NLMSG_HDRLEN;
    memcpy(end, &(struct rtattr){RTA_LENGTH(size), type}, sizeof(struct rtattr));
    memcpy(end + RTA_LENGTH(0), value, size);
    request->header.nlmsg_len = NLMSG_ALIGN(request->header.nlmsg_len) + RTA_SPACE(size);
}

static void
request_add_number(RouteRequest *request, uint16_t type, uint32_t value)
{
    request_add(request, type, &value, sizeof value);
}

static bool
request_send(int netlink, const RouteRequest *request)
{
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply;
    if (send(netlink, request, request->header.nlmsg_len, 0) < 0 ||
        recv(netlink, &reply, sizeof reply, MSG_DONTWAIT) < (ssize_t)sizeof reply)
        return false;
    errno = -reply.result.error;
    return reply.result.error == 0;
}

static void
request_add_address(RouteRequest *request, uint16_t type, Address address)
{
    size_t size = address_is_ipv4(address) ? sizeof(struct in_addr) : sizeof address.bytes;
    request_add(request, type, address.bytes + sizeof address.bytes - size, size);
}

/* With 127.0.0.1 as the only address, getaddrinfo's AI_ADDRCONFIG finds no IPv4. */
static bool
add_address(int netlink)
{
    struct ifaddrmsg fixed = {
        .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    RouteRequest request = request_new(RTM_NEWADDR, &fixed, sizeof fixed);
    request_add_address(&request, IFA_LOCAL, JAIL_ADDRESS);
    return request_send(netlink, &request);
}

/* A route that delivers a range to this namespace itself. @bits counts within the family. */
static RouteRequest
route_new(Address network, uint8_t bits, uint8_t table, unsigned device)
{
    struct rtmsg fixed = {
        .rtm_family = address_is_ipv4(network) ? AF_INET : AF_INET6,
        .rtm_dst_len = bits,
        .rtm_table = table,
        .rtm_protocol = RTPROT_STATIC,
        .rtm_scope = RT_SCOPE_HOST,
        .rtm_type = RTN_LOCAL,
    };
    RouteRequest request = request_new(RTM_NEWROUTE, &fixed, sizeof fixed);
    request_add_address(&request, RTA_DST, network);
    request_add_number(&request, RTA_OIF, device);
    return request;
}

static bool
route_ipv4(int netlink)
{
    RouteRequest request = route_new(IPV4(0, 0, 0, 0), 0, RT_TABLE_LOCAL, LOOPBACK_INDEX);
    request_add_address(&request, RTA_PREFSRC, JAIL_ADDRESS);
    return request_send(netlink, &request);
}

static RouteRequest
rule_new(uint16_t type, uint32_t priority, struct fib_rule_hdr fixed)
{
    if (fixed.family == 0)
        fixed.family = AF_INET;
    if (fixed.action == FR_ACT_TO_TBL && fixed.table == 0)
        fixed.table = RT_TABLE_LOCAL;
    RouteRequest request = request_new(type, &fixed, sizeof fixed);
    request_add_number(&request, FRA_PRIORITY, priority);
    return request;
}

/* A reset for want of a listener is the one packet to a client's port that is neither from a socket
 * of the Gate's nor from the Jail's own address. */
static bool
drop_kernels_resets(int netlink)
{
    RouteRequest gates = rule_new(RTM_NEWRULE, 3, (struct fib_rule_hdr){.action = FR_ACT_TO_TBL});
    request_add(&gates, FRA_OIFNAME, "lo", sizeof "lo");
    RouteRequest jails =
        rule_new(RTM_NEWRULE, 4, (struct fib_rule_hdr){.src_len = 32, .action = FR_ACT_TO_TBL});
    request_add_address(&jails, FRA_SRC, JAIL_ADDRESS);
    RouteRequest resets =
        rule_new(RTM_NEWRULE, 5, (struct fib_rule_hdr){.dst_len = 32, .action = FR_ACT_BLACKHOLE});
    request_add_address(&resets, FRA_DST, JAIL_ADDRESS);
    request_add(&resets, FRA_DPORT_RANGE, &(struct fib_rule_port_range){32768, 60999},
                sizeof(struct fib_rule_port_range));
    return request_send(netlink, &gates) && request_send(netlink, &jails) &&
           request_send(netlink, &resets);
}

/* Makes sendto fail at once, where the sender would otherwise wait for a reply. Without policy
 * routing in the kernel, datagrams still go nowhere. */
static bool
add_ipv4_rules(int netlink)
{
    RouteRequest loopback =
        rule_new(RTM_NEWRULE, 1, (struct fib_rule_hdr){.dst_len = 8, .action = FR_ACT_TO_TBL});
    request_add_address(&loopback, FRA_DST, IPV4(127, 0, 0, 0));
    RouteRequest udp =
        rule_new(RTM_NEWRULE, 2, (struct fib_rule_hdr){.action = FR_ACT_UNREACHABLE});
    request_add(&udp, FRA_IP_PROTO, &(uint8_t){IPPROTO_UDP}, 1);
    RouteRequest rest = rule_new(RTM_NEWRULE, 6, (struct fib_rule_hdr){.action = FR_ACT_TO_TBL});
    RouteRequest kernels_own =
        rule_new(RTM_DELRULE, 0, (struct fib_rule_hdr){.action = FR_ACT_TO_TBL});

    if (!request_send(netlink, &loopback))
        return errno == EOPNOTSUPP || errno == EAFNOSUPPORT;
    return request_send(netlink, &udp) && (!is_holding || drop_kernels_resets(netlink)) &&
           request_send(netlink, &rest) && request_send(netlink, &kernels_own);
}

/* It needs the device up, which is for bubblewrap to do, and about now. Where the kernel lacks what
 * this needs, IPv6 addresses stay unreachable. */
static void
route_ipv6(int netlink, int jail)
{
    RouteRequest route = route_new((Address){{0}}, 0, TCP_TABLE, LOOPBACK_INDEX);
    gint64 deadline = g_get_monotonic_time() + DEVICE_WAIT_SECONDS * G_TIME_SPAN_SECOND;
    while (!request_send(netlink, &route)) {
        if (errno != ENETDOWN || g_get_monotonic_time() > deadline ||
            ppoll(&(struct pollfd){.fd = jail, .events = POLLIN}, 1,
                  &(struct timespec){.tv_nsec = DEVICE_WAIT_MICROSECONDS * 1000}, NULL) != 0)
            return;
    }

    RouteRequest tcp = rule_new(
        RTM_NEWRULE, 1,
        (struct fib_rule_hdr){.family = AF_INET6, .table = TCP_TABLE, .action = FR_ACT_TO_TBL});
    request_add(&tcp, FRA_IP_PROTO, &(uint8_t){IPPROTO_TCP}, 1);
    request_send(netlink, &tcp);
}

bool
network_route_inward(bool holding, int jail)
{
    is_holding = holding;
    g_autofd int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || !add_address(netlink) || !route_ipv4(netlink) || !add_ipv4_rules(netlink))
        return false;
    route_ipv6(netlink, jail);
    return true;
}

bool
network_mark_own(int fd)
{
    return !is_holding || setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") == 0;
}

/* Older versions of pasta pass such packets to the host's loopback. */
bool
network_guard_device(const char *device)
{
    const struct {
        Address network;
        uint8_t bits;
    } ranges[] = {{IPV4(127, 0, 0, 0), 8},
                  {IPV4(0, 0, 0, 0), 8},
                  {IPV4(169, 254, 0, 0), 16},
                  {LOOPBACK_IPV6, ADDRESS_BITS}};

    g_autofd int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        RouteRequest route =
            route_new(ranges[i].network, ranges[i].bits, RT_TABLE_LOCAL, if_nametoindex(device));
        request_add_number(&route, RTA_PRIORITY, 1); /* after the loopback's own */
        if (request_send(netlink, &route))
            continue;
        bool lacks_ipv6 =
            !address_is_ipv4(ranges[i].network) && (errno == EOPNOTSUPP || errno == EACCES);
        if (!lacks_ipv6)
            return false;
    }
    return true;
}
