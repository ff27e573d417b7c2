#include "jail/gate/watcher.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/gate/address.h"
#include "jail/gate/denials.h"
#include "jail/gate/listeners.h"
#include "jail/gate/loop.h"

#define HEADERS_SIZE_MAX 128
#define TCP_FLAGS_OFFSET 13

typedef struct {
    struct iphdr ip;
    struct tcphdr tcp;
} Segment;

static const Whitelist *whitelist;
static Watch raw;

static uint16_t
checksum(const Segment *segment)
{
    uint16_t words[(2 * sizeof(in_addr_t) + sizeof segment->tcp) / 2];
    memcpy(words, (const char *)segment + offsetof(struct iphdr, saddr), sizeof words);

    uint32_t sum = htons(IPPROTO_TCP) + htons(sizeof segment->tcp);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        sum += words[i];
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

/* What the kernel would have answered, had there been no listener. */
static void
send_reset(const Segment *syn)
{
    Segment reset = {
        .ip = {.version = IPVERSION, .ihl = 5, .ttl = IPDEFTTL, .protocol = IPPROTO_TCP},
        .tcp = {.doff = 5, .rst = 1, .ack = 1},
    };
    reset.ip.saddr = syn->ip.daddr;
    reset.ip.daddr = syn->ip.saddr;
    reset.tcp.source = syn->tcp.dest;
    reset.tcp.dest = syn->tcp.source;
    reset.tcp.ack_seq = htonl(ntohl(syn->tcp.seq) + 1);
    reset.tcp.check = checksum(&reset);

    struct sockaddr_in to = address_with_port(ntohl(reset.ip.daddr), 0);
    sendto(raw.fd, &reset, sizeof reset, 0, (struct sockaddr *)&to, sizeof to);
}

static void
on_syn(Watch *watch, uint32_t events)
{
    uint8_t packet[HEADERS_SIZE_MAX];
    ssize_t length = recv(watch->fd, packet, sizeof packet, 0);
    Segment syn;
    if (length < (ssize_t)sizeof syn)
        return;
    memcpy(&syn.ip, packet, sizeof syn.ip);
    size_t ip_size = (size_t)syn.ip.ihl * 4;
    if ((size_t)length < ip_size + sizeof syn.tcp)
        return;
    memcpy(&syn.tcp, packet + ip_size, sizeof syn.tcp);

    char room[INET_ADDRSTRLEN];
    const char *host = listeners_host_at(ntohl(syn.ip.daddr), room);
    uint16_t port = ntohs(syn.tcp.dest);
    if (host != NULL && whitelist_match(whitelist, host, port) != MATCH_NONE)
        return;
    if (host != NULL)
        denials_tell(PACKET_DENIED, host, port);
    if (listeners_share_port(port))
        send_reset(&syn);
}

bool
watcher_init(const Whitelist *hosts)
{
    static struct sock_filter only_syn[] = {
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, TCP_FLAGS_OFFSET),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK | TH_RST),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, HEADERS_SIZE_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    const struct sock_fprog filter = {G_N_ELEMENTS(only_syn), only_syn};

    whitelist = hosts;
    raw.fd = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    raw.ready = on_syn;
    return raw.fd >= 0 &&
           setsockopt(raw.fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0 &&
           setsockopt(raw.fd, IPPROTO_IP, IP_HDRINCL, &(int){1}, sizeof(int)) == 0 &&
           loop_watch(&raw, EPOLLIN);
}
