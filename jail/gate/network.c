#include "jail/gate/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <linux/capability.h>
#include <linux/fib_rules.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/gate/address.h"

#define LOOPBACK_INDEX 1

typedef struct {
    struct nlmsghdr header;
    char body[128];
} Request;

static Request
request_new(uint16_t type, const void *fixed, size_t size)
{
    Request request = {.header = {.nlmsg_len = NLMSG_LENGTH(size), .nlmsg_type = type}};
    request.header.nlmsg_flags =
        NLM_F_REQUEST | NLM_F_ACK | (type == RTM_DELRULE ? 0 : NLM_F_CREATE);
    memcpy(request.body, fixed, size);
    return request;
}

static void
request_add(Request *request, uint16_t type, const void *value, size_t size)
{
    char *end = request->body + NLMSG_ALIGN(request->header.nlmsg_len) - NLMSG_HDRLEN;
    memcpy(end, &(struct rtattr){RTA_LENGTH(size), type}, sizeof(struct rtattr));
    memcpy(end + RTA_LENGTH(0), value, size);
    request->header.nlmsg_len = NLMSG_ALIGN(request->header.nlmsg_len) + RTA_SPACE(size);
}

static void
request_add_number(Request *request, uint16_t type, uint32_t value)
{
    request_add(request, type, &value, sizeof value);
}

static bool
request_send(int netlink, const Request *request)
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

/* With 127.0.0.1 as the only address, getaddrinfo's AI_ADDRCONFIG finds no IPv4. */
static bool
add_address(int netlink)
{
    struct ifaddrmsg fixed = {
        .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    Request request = request_new(RTM_NEWADDR, &fixed, sizeof fixed);
    request_add_number(&request, IFA_LOCAL, htonl(JAIL_ADDRESS));
    return request_send(netlink, &request);
}

static bool
route_everything_here(int netlink)
{
    struct rtmsg fixed = {
        .rtm_family = AF_INET,
        .rtm_table = RT_TABLE_LOCAL,
        .rtm_protocol = RTPROT_STATIC,
        .rtm_scope = RT_SCOPE_HOST,
        .rtm_type = RTN_LOCAL,
    };
    Request request = request_new(RTM_NEWROUTE, &fixed, sizeof fixed);
    request_add_number(&request, RTA_OIF, LOOPBACK_INDEX);
    request_add_number(&request, RTA_PREFSRC, htonl(JAIL_ADDRESS));
    return request_send(netlink, &request);
}

static Request
rule_new(uint16_t type, uint32_t priority, uint8_t action, uint8_t prefix)
{
    struct fib_rule_hdr fixed = {
        .family = AF_INET,
        .dst_len = prefix,
        .table = action == FR_ACT_TO_TBL ? RT_TABLE_LOCAL : RT_TABLE_UNSPEC,
        .action = action,
    };
    Request request = request_new(type, &fixed, sizeof fixed);
    request_add_number(&request, FRA_PRIORITY, priority);
    return request;
}

/* Makes sendto fail at once, where the sender would otherwise wait for a reply. Without policy
 * routing in the kernel, datagrams still go nowhere. */
static bool
make_udp_unreachable(int netlink)
{
    Request loopback = rule_new(RTM_NEWRULE, 1, FR_ACT_TO_TBL, 8);
    request_add_number(&loopback, FRA_DST, htonl(ADDRESS(127, 0, 0, 0)));
    Request udp = rule_new(RTM_NEWRULE, 2, FR_ACT_UNREACHABLE, 0);
    request_add(&udp, FRA_IP_PROTO, &(uint8_t){IPPROTO_UDP}, 1);
    Request rest = rule_new(RTM_NEWRULE, 3, FR_ACT_TO_TBL, 0);
    Request kernels_own = rule_new(RTM_DELRULE, 0, FR_ACT_TO_TBL, 0);

    if (!request_send(netlink, &loopback))
        return errno == EOPNOTSUPP || errno == EAFNOSUPPORT;
    return request_send(netlink, &udp) && request_send(netlink, &rest) &&
           request_send(netlink, &kernels_own);
}

bool
network_join(int namespace)
{
    g_autofd int owner = ioctl(namespace, NS_GET_USERNS);
    return owner >= 0 && setns(owner, CLONE_NEWUSER) == 0 && setns(namespace, CLONE_NEWNET) == 0;
}

bool
network_leave(void)
{
    if (unshare(CLONE_NEWNET) < 0)
        return false;

    g_autofd int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd >= 0 &&
           ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) == 0;
}

/* bubblewrap brings the device up, perhaps later than this; nothing here needs it to be. */
const char *
network_enter(int namespace)
{
    if (!network_join(namespace))
        return "enter the Jail's network namespace";

    g_autofd int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || !add_address(netlink) || !route_everything_here(netlink) ||
        !make_udp_unreachable(netlink))
        return "set up the Jail's routes";
    return NULL;
}

bool
network_drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = CAP_TO_MASK(CAP_NET_BIND_SERVICE),
         .permitted = CAP_TO_MASK(CAP_NET_BIND_SERVICE)},
    };
    return syscall(SYS_capset, &header, sets) == 0;
}

void
network_raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}
