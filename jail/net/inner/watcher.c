#include "jail/net/inner/watcher.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/net/inner/logging.h"
#include "jail/net/inner/ports.h"
#include "jail/net/inner/stand-ins.h"
#include "jail/policy/network.h"
#include "jail/sys/loop.h"

#define HEADERS_SIZE_MAX 128
#define TCP_FLAGS_OFFSET 13

typedef struct {
    Address source;
    Address destination;
    struct tcphdr tcp;
} Segment;

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(struct in6_pktinfo))];
} Ancillary;

static Watch raw_ipv4;
static Watch raw_ipv6;
static bool is_unrestricted;

/* Both families' pseudo-headers add up to the addresses, the protocol and the length; and the
 * 0xffff before an IPv4 address adds nothing. */
static uint16_t
checksum(const Segment *segment)
{
    uint16_t words[sizeof *segment / 2];
    memcpy(words, segment, sizeof words);
    uint32_t sum = htons(IPPROTO_TCP) + htons(sizeof segment->tcp);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        sum += words[i];
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

static void
set_ancillary(struct msghdr *message, int level, int type, const void *value, size_t size)
{
    struct cmsghdr *header = message->msg_control;
    *header = (struct cmsghdr){CMSG_LEN(size), level, type};
    memcpy(CMSG_DATA(header), value, size);
    message->msg_controllen = CMSG_SPACE(size);
}

/* What the kernel would have answered. */
static void
send_reset(int fd, const Segment *syn)
{
    Segment reset = {syn->destination, syn->source, {.doff = 5, .rst = 1, .ack = 1}};
    reset.tcp.source = syn->tcp.dest;
    reset.tcp.dest = syn->tcp.source;
    reset.tcp.ack_seq = htonl(ntohl(syn->tcp.seq) + 1);
    reset.tcp.check = checksum(&reset);

    SocketAddress from, to;
    Ancillary ancillary = {.space = {0}};
    struct msghdr message = {
        .msg_name = &to,
        .msg_namelen = address_with_port(reset.destination, 0, &to),
        .msg_iov = &(struct iovec){&reset.tcp, sizeof reset.tcp},
        .msg_iovlen = 1,
        .msg_control = &ancillary,
    };
    address_with_port(reset.source, 0, &from);
    if (address_is_ipv4(reset.source))
        set_ancillary(&message, IPPROTO_IP, IP_PKTINFO,
                      &(struct in_pktinfo){.ipi_spec_dst = from.v4.sin_addr},
                      sizeof(struct in_pktinfo));
    else
        set_ancillary(&message, IPPROTO_IPV6, IPV6_PKTINFO,
                      &(struct in6_pktinfo){.ipi6_addr = from.v6.sin6_addr},
                      sizeof(struct in6_pktinfo));
    sendmsg(fd, &message, 0);
}

/* An IPv4 packet comes with its header, and an IPv6 one with its destination on the side. */
static bool
receive(int fd, Segment *segment)
{
    uint8_t packet[HEADERS_SIZE_MAX] = {0};
    SocketAddress from = {0};
    Ancillary ancillary = {.space = {0}};
    struct msghdr message = {&from, sizeof from, &(struct iovec){packet, sizeof packet},
                             1,     &ancillary,  sizeof ancillary};
    ssize_t length = recvmsg(fd, &message, 0);
    size_t start = from.any.sa_family == AF_INET ? (size_t)(packet[0] & 0xf) * 4 : 0;
    if (length < (ssize_t)(start + sizeof segment->tcp))
        return false;

    const uint8_t *to = packet + offsetof(struct iphdr, daddr);
    segment->source = address_of(&from.any);
    segment->destination = IPV4(to[0], to[1], to[2], to[3]);
    if (from.any.sa_family == AF_INET6)
        memcpy(segment->destination.bytes, CMSG_DATA(&ancillary.header), sizeof(Address));
    memcpy(&segment->tcp, packet + start, sizeof segment->tcp);
    return true;
}

static void
judge_attempt(int fd, const Segment *syn)
{
    char room[INET6_ADDRSTRLEN];
    const char *host = stand_ins_host_at(syn->destination, room);
    uint16_t port = ntohs(syn->tcp.dest);
    if (host != NULL ? stand_ins_will_accept(syn->destination, host, port)
                     : ports_is_declared(syn->destination, port))
        return;

    if (host != NULL)
        logging_deny(host, port, NULL);
    if (stand_ins_need_reset(syn->destination, port))
        send_reset(fd, syn);
}

static void
note_answer(const Segment *answer)
{
    uint16_t port = ntohs(answer->tcp.source);
    if (address_equal(answer->source, LOOPBACK_IPV4) ||
        address_equal(answer->source, LOOPBACK_IPV6)) {
        if (!ports_is_declared(answer->source, port))
            logging_note_loopback(port, answer->tcp.syn);
    } else if (is_unrestricted && answer->tcp.syn && !address_is_loopback(answer->source) &&
               !address_equal(answer->source, answer->destination)) {
        char host[INET6_ADDRSTRLEN];
        address_format(answer->source, host);
        logging_count_connection(host, port);
    }
}

static void
on_segment(Watch *watch, uint32_t events)
{
    Segment segment;
    if (!receive(watch->fd, &segment))
        return;
    if (segment.tcp.ack)
        note_answer(&segment);
    else if (!is_unrestricted)
        judge_attempt(watch->fd, &segment);
}

/* Takes attempts and their answers. A reset that answers one has the sequence number 0. */
static bool
watch_family(Watch *watch, int family)
{
    struct sock_filter steps[] = {
        BPF_STMT(family == AF_INET ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_IMM, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS_OFFSET),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK | TH_RST),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN | TH_ACK, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_IND, offsetof(struct tcphdr, seq)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, HEADERS_SIZE_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {G_N_ELEMENTS(steps), steps};

    *watch =
        (Watch){socket(family, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP), on_segment};
    int fd = watch->fd;
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0 &&
           network_mark_own(fd) &&
           (family == AF_INET ||
            (setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &(int){1}, sizeof(int)) == 0 &&
             setsockopt(fd, IPPROTO_IPV6, IPV6_FREEBIND, &(int){1}, sizeof(int)) == 0)) &&
           loop_watch(watch, EPOLLIN);
}

bool
watcher_init(bool unrestricted)
{
    is_unrestricted = unrestricted;
    return watch_family(&raw_ipv4, AF_INET) &&
           (watch_family(&raw_ipv6, AF_INET6) || errno == EAFNOSUPPORT);
}
