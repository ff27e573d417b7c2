#include "jail/net/inner/stand-ins.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>
#include <sys/socket.h>

#include "jail/net/inner/dns.h"
#include "jail/net/inner/listener.h"
#include "jail/net/inner/logging.h"
#include "jail/sys/loop.h"

/* Stand-ins are not reused before the range is spent, so a cached one never means another host. */
#define FIRST_STAND_IN (address_to_number(stand_in_network) + 256)
#define STAND_IN_COUNT (127 * STAND_INS_MAX)

/* A shared listener takes its port from the Jail. That is no loss where the Jail may not bind, and
 * is put off for other ports until a range is wider than this. */
#define UNPRIVILEGED_PORTS 1024
#define OWN_LISTENERS_PREFIX (ADDRESS_BITS - 8)

typedef struct {
    char *name;
    Address address;
} StandIn;

typedef struct {
    Address address; /* the family's wildcard, for a shared one */
    uint16_t port;
} ListenAddress;

typedef struct {
    ListenAddress key;
    Listener *listener; /* NULL while a shared one's filter is being made */
    GArray *filter;     /* of sock_filter, during that time */
    unsigned generation;
} HostSocket;

static const Whitelist *whitelist;
static bool is_asking;
static Address stand_in_network;
static StandIn stand_ins[STAND_INS_MAX]; /* a ring */
static GHashTable *stand_in_by_name;
static unsigned stand_ins_made;
static GHashTable *sockets;
static unsigned generation; /* a socket of an earlier one is no longer wanted */
static unsigned made_for_asking;
static Watch name_server;

static guint
listen_address_hash(const void *data)
{
    const ListenAddress *key = data;
    return address_to_number(key->address) * 65599 + key->port;
}

static gboolean
listen_address_equal(const void *a, const void *b)
{
    const ListenAddress *one = a, *other = b;
    return one->port == other->port && address_equal(one->address, other->address);
}

static void
host_socket_free(void *data)
{
    HostSocket *entry = data;
    g_clear_pointer(&entry->listener, listener_free);
    g_free(entry);
}

static HostSocket *
host_socket_find(Address address, uint16_t port)
{
    return g_hash_table_lookup(sockets, &(ListenAddress){address, port});
}

static HostSocket *
host_socket_want(Address address, uint16_t port)
{
    HostSocket *entry = host_socket_find(address, port);
    if (entry == NULL) {
        entry = g_new(HostSocket, 1);
        *entry = (HostSocket){.key = {address, port}};
        g_hash_table_insert(sockets, &entry->key, entry);
    }
    entry->generation = generation;
    return entry;
}

static bool
listen_at(Address address, uint16_t port)
{
    HostSocket *entry = host_socket_want(address, port);
    if (entry->listener == NULL)
        entry->listener = listener_new_by_destination(listener_bind(address, port, NULL, false),
                                                      stand_ins_host_at);
    if (entry->listener != NULL)
        return true;
    g_hash_table_remove(sockets, &(ListenAddress){address, port});
    return false;
}

static const HostRule *
rule_at(unsigned index)
{
    return &g_array_index(whitelist->rules, HostRule, index);
}

static Address
wildcard_like(Address address)
{
    return address_is_ipv4(address) ? IPV4(0, 0, 0, 0) : (Address){{0}};
}

const char *
stand_ins_host_at(Address address, char room[INET6_ADDRSTRLEN])
{
    if (address_in(address, stand_in_network, STAND_IN_PREFIX)) {
        const StandIn *stand_in =
            &stand_ins[(address_to_number(address) - FIRST_STAND_IN) % STAND_INS_MAX];
        return address_equal(stand_in->address, address) ? stand_in->name : NULL;
    }
    if (address_is_loopback(address))
        return NULL;
    address_format(address, room);
    return room;
}

static gboolean
is_at(void *key, void *entry, void *address)
{
    return address_equal(((const ListenAddress *)key)->address, *(const Address *)address);
}

static StandIn *
stand_in_new(const char *name)
{
    StandIn *stand_in = &stand_ins[stand_ins_made % STAND_INS_MAX];
    if (stand_in->name != NULL) {
        g_hash_table_remove(stand_in_by_name, stand_in->name);
        g_hash_table_foreach_remove(sockets, is_at, &stand_in->address);
        g_free(stand_in->name);
    }

    *stand_in = (StandIn){g_strdup(name), address_from_number(FIRST_STAND_IN + stand_ins_made)};
    g_hash_table_insert(stand_in_by_name, stand_in->name, stand_in);
    stand_ins_made = (stand_ins_made + 1) % STAND_IN_COUNT;
    return stand_in;
}

static bool
listen_at_ports(const StandIn *stand_in, const HostRule *rule)
{
    bool any = false;
    uint16_t room[2];
    for (const uint16_t *port = host_rule_ports(rule, room); *port != 0; port++)
        any |= listen_at(stand_in->address, *port);
    return any;
}

/* The Jail may have taken one port for itself; the others still work. */
static bool
listen_for_name(const StandIn *stand_in)
{
    bool any = is_asking && listen_at_ports(stand_in, &(HostRule){0});
    for (unsigned i = 0; i < whitelist->rules->len; i++)
        if (!rule_at(i)->denies && host_rule_covers(rule_at(i), stand_in->name))
            any |= listen_at_ports(stand_in, rule_at(i));
    return any;
}

static bool
is_wanted(const char *host, uint16_t port)
{
    HostMatch match = whitelist_match(whitelist, host, port);
    return match > MATCH_NONE || (is_asking && match == MATCH_NONE && whitelist_can_list(host));
}

/* A whitelisted name gets its stand-in, and any other does not exist. */
static size_t
answer(uint8_t packet[DNS_PACKET_MAX], const DnsQuestion *question)
{
    if (!is_wanted(question->name, 0)) {
        if (question->wants_address && question->name[0] != '\0')
            logging_deny(question->name, 0, NULL);
        return dns_reply(packet, question, DNS_NO_SUCH_NAME, 0);
    }

    const StandIn *stand_in = g_hash_table_lookup(stand_in_by_name, question->name);
    if (stand_in == NULL)
        stand_in = stand_in_new(question->name);
    if (!listen_for_name(stand_in))
        return dns_reply(packet, question, DNS_FAILURE, 0);
    return dns_reply(packet, question, DNS_ANSWER,
                     question->wants_ipv4 ? address_to_number(stand_in->address) : 0);
}

static void
on_query(Watch *watch, uint32_t events)
{
    uint8_t packet[DNS_PACKET_MAX];
    struct sockaddr_in client;
    socklen_t size = sizeof client;
    ssize_t length =
        recvfrom(watch->fd, packet, sizeof packet, 0, (struct sockaddr *)&client, &size);

    DnsQuestion question;
    if (length > 0 && dns_parse(packet, (size_t)length, &question))
        sendto(watch->fd, packet, answer(packet, &question), 0, (struct sockaddr *)&client, size);
}

bool
stand_ins_init(bool asking, bool look_public)
{
    stand_in_network = look_public ? PUBLIC_STAND_IN_NETWORK : STAND_IN_NETWORK;
    is_asking = asking;
    stand_in_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    sockets =
        g_hash_table_new_full(listen_address_hash, listen_address_equal, NULL, host_socket_free);

    SocketAddress local;
    socklen_t size = address_with_port(NAME_SERVER_ADDRESS, DNS_PORT, &local);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && bind(fd, &local.any, size) == 0 && loop_add(&name_server, fd, on_query);
}

/* Appends: if the destination is in this range, take the packet or drop it. */
static void
filter_add(GArray *filter, Address network, unsigned prefix, bool take)
{
    bool is_ipv4 = address_is_ipv4(network);
    int offset =
        is_ipv4 ? (int)offsetof(struct iphdr, daddr) - 12 : (int)offsetof(struct ip6_hdr, ip6_dst);
    Address mask = address_first(address_last(network, 0), prefix);
    for (int at = is_ipv4 ? 12 : 0; at < 16; at += 4) {
        uint32_t bits, wanted;
        memcpy(&bits, mask.bytes + at, sizeof bits);
        memcpy(&wanted, network.bytes + at, sizeof wanted);
        const struct sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + offset + at),
            BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ntohl(bits)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(wanted), 0, (12 - at) / 4 * 3 + 1),
        };
        g_array_append_vals(filter, steps, G_N_ELEMENTS(steps));
    }
    g_array_append_vals(filter,
                        &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, take ? UINT32_MAX : 0), 1);
}

static void
share_port(const HostRule *rule, uint16_t port)
{
    HostSocket *entry = host_socket_want(wildcard_like(rule->network), port);
    if (entry->filter == NULL) {
        entry->filter = g_array_new(FALSE, FALSE, sizeof(struct sock_filter));
        if (address_is_ipv4(rule->network)) {
            filter_add(entry->filter, IPV4(127, 0, 0, 0), IPV4_PREFIX(8), false);
            filter_add(entry->filter, IPV4(169, 254, 0, 0), IPV4_PREFIX(16), false);
            filter_add(entry->filter, stand_in_network, STAND_IN_PREFIX, false);
        } else {
            filter_add(entry->filter, LOOPBACK_IPV6, ADDRESS_BITS, false);
        }
    }
    filter_add(entry->filter, rule->network, rule->prefix, true);
}

/* A kernel may have no IPv6, and then the Jail has none either. */
static bool
is_fault(bool done)
{
    return !done && errno != EAFNOSUPPORT;
}

static bool
listen_for_addresses(const HostRule *rule, uint16_t port)
{
    if (rule->prefix < (port < UNPRIVILEGED_PORTS ? ADDRESS_BITS : OWN_LISTENERS_PREFIX)) {
        share_port(rule, port);
        return true;
    }

    Address address = rule->network;
    for (unsigned left = 1U << (ADDRESS_BITS - rule->prefix); left > 0; left--, address.bytes[15]++)
        if (is_fault(listen_at(address, port)))
            return false;
    return true;
}

static bool
finish_shared(HostSocket *entry)
{
    g_autoptr(GArray) filter = g_steal_pointer(&entry->filter);
    g_array_append_vals(filter, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0), 1);
    struct sock_fprog program = {MIN(filter->len, G_MAXUSHORT), (struct sock_filter *)filter->data};
    if (entry->listener != NULL)
        return listener_set_filter(entry->listener, &program);
    entry->listener = listener_new_by_destination(
        listener_bind(entry->key.address, entry->key.port, &program, false), stand_ins_host_at);
    return entry->listener != NULL;
}

static gboolean
is_unwanted(void *key, void *value, void *cause)
{
    HostSocket *entry = value;
    if (entry->filter != NULL && is_fault(finish_shared(entry)))
        *(int *)cause = errno;
    return entry->generation != generation || entry->listener == NULL;
}

bool
stand_ins_update(const Whitelist *hosts)
{
    whitelist = hosts;
    generation++;
    made_for_asking = 0;

    int cause = 0;
    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        uint16_t room[2];
        for (const uint16_t *port = host_rule_ports(rule_at(i), room); *port != 0; port++)
            if (rule_at(i)->name == NULL && !rule_at(i)->denies &&
                !listen_for_addresses(rule_at(i), *port))
                cause = errno;
    }
    for (unsigned i = 0; i < STAND_INS_MAX && stand_ins[i].name != NULL; i++)
        if (is_wanted(stand_ins[i].name, 0))
            listen_for_name(&stand_ins[i]);

    g_hash_table_foreach_remove(sockets, is_unwanted, &cause);
    errno = cause;
    return cause == 0;
}

bool
stand_ins_will_accept(Address address, const char *host, uint16_t port)
{
    if (host_socket_find(address, port) != NULL ||
        whitelist_match(whitelist, host, port) > MATCH_NONE)
        return true;
    if (!is_wanted(host, port) || made_for_asking == LISTENERS_FOR_ASKING_MAX)
        return false;
    made_for_asking++;
    return listen_at(address, port);
}

bool
stand_ins_need_reset(Address address, uint16_t port)
{
    return host_socket_find(wildcard_like(address), port) != NULL ||
           (is_asking && !address_is_loopback(address) && !address_equal(address, JAIL_ADDRESS));
}
