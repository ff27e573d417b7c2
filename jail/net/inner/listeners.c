#include "jail/net/inner/listeners.h"

#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <string.h>

#include "jail/net/inner/listener.h"

/* Stand-ins are not reused before the range is spent, so a cached one never means another host. */
#define FIRST_STAND_IN (address_to_number(STAND_IN_NETWORK) + 256)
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
} Place;

typedef struct {
    Place place;
    Listener *listener; /* NULL while a shared one's filter is being made */
    GArray *filter;     /* of sock_filter, during that time */
    unsigned generation;
} Slot;

static const Whitelist *whitelist;
static bool is_asking;
static StandIn stand_ins[STAND_INS_MAX]; /* a ring */
static GHashTable *stand_in_by_name;
static unsigned stand_ins_made;
static GHashTable *slots;
static unsigned generation; /* a slot of an earlier one is no longer wanted */
static unsigned made_for_asking;
static GHashTable *declared_ports;

static guint
place_hash(const void *data)
{
    const Place *place = data;
    return address_to_number(place->address) * 65599 + place->port;
}

static gboolean
place_equal(const void *a, const void *b)
{
    const Place *one = a, *other = b;
    return one->port == other->port && address_equal(one->address, other->address);
}

static void
slot_free(void *data)
{
    Slot *slot = data;
    g_clear_pointer(&slot->listener, listener_free);
    g_free(slot);
}

void
listeners_init(bool asking)
{
    is_asking = asking;
    declared_ports = g_hash_table_new(NULL, NULL);
    stand_in_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    slots = g_hash_table_new_full(place_hash, place_equal, NULL, slot_free);
}

static Slot *
slot_find(Address address, uint16_t port)
{
    return g_hash_table_lookup(slots, &(Place){address, port});
}

static Slot *
slot_want(Address address, uint16_t port)
{
    Slot *slot = slot_find(address, port);
    if (slot == NULL) {
        slot = g_new(Slot, 1);
        *slot = (Slot){.place = {address, port}};
        g_hash_table_insert(slots, &slot->place, slot);
    }
    slot->generation = generation;
    return slot;
}

static bool
listen_at(Address address, uint16_t port)
{
    Slot *slot = slot_want(address, port);
    if (slot->listener == NULL)
        slot->listener =
            listener_new(listener_bind(address, port, NULL, false), ROUTE_HOST, NULL, 0);
    if (slot->listener != NULL)
        return true;
    g_hash_table_remove(slots, &(Place){address, port});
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
listeners_host_at(Address address, char room[INET6_ADDRSTRLEN])
{
    if (address_is_stand_in(address)) {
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
is_at(void *place, void *slot, void *address)
{
    return address_equal(((const Place *)place)->address, *(const Address *)address);
}

static StandIn *
stand_in_new(const char *name)
{
    StandIn *stand_in = &stand_ins[stand_ins_made % STAND_INS_MAX];
    if (stand_in->name != NULL) {
        g_hash_table_remove(stand_in_by_name, stand_in->name);
        g_hash_table_foreach_remove(slots, is_at, &stand_in->address);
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
    Match match = whitelist_match(whitelist, host, port);
    return match > MATCH_NONE || (is_asking && match == MATCH_NONE && whitelist_can_list(host));
}

bool
listeners_stand_in(const char *name, uint32_t *address)
{
    *address = 0;
    if (!is_wanted(name, 0))
        return true;

    const StandIn *stand_in = g_hash_table_lookup(stand_in_by_name, name);
    if (stand_in == NULL)
        stand_in = stand_in_new(name);
    *address = address_to_number(stand_in->address);
    return listen_for_name(stand_in);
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
    Slot *slot = slot_want(wildcard_like(rule->network), port);
    if (slot->filter == NULL) {
        slot->filter = g_array_new(FALSE, FALSE, sizeof(struct sock_filter));
        if (address_is_ipv4(rule->network)) {
            filter_add(slot->filter, IPV4(127, 0, 0, 0), IPV4_PREFIX(8), false);
            filter_add(slot->filter, IPV4(169, 254, 0, 0), IPV4_PREFIX(16), false);
            filter_add(slot->filter, STAND_IN_NETWORK, STAND_IN_PREFIX, false);
        } else {
            filter_add(slot->filter, LOOPBACK_IPV6, ADDRESS_BITS, false);
        }
    }
    filter_add(slot->filter, rule->network, rule->prefix, true);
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
finish_shared(Slot *slot)
{
    g_autoptr(GArray) filter = g_steal_pointer(&slot->filter);
    g_array_append_vals(filter, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0), 1);
    struct sock_fprog program = {MIN(filter->len, G_MAXUSHORT), (struct sock_filter *)filter->data};
    if (slot->listener != NULL)
        return listener_set_filter(slot->listener, &program);
    slot->listener = listener_new(
        listener_bind(slot->place.address, slot->place.port, &program, false), ROUTE_HOST, NULL, 0);
    return slot->listener != NULL;
}

static gboolean
is_unwanted(void *place, void *value, void *cause)
{
    Slot *slot = value;
    if (slot->filter != NULL && is_fault(finish_shared(slot)))
        *(int *)cause = errno;
    return slot->generation != generation || slot->listener == NULL;
}

bool
listeners_update(const Whitelist *hosts)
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

    g_hash_table_foreach_remove(slots, is_unwanted, &cause);
    errno = cause;
    return cause == 0;
}

bool
listeners_take(Address address, const char *host, uint16_t port)
{
    if (slot_find(address, port) != NULL || whitelist_match(whitelist, host, port) > MATCH_NONE)
        return true;
    if (!is_wanted(host, port) || made_for_asking == LISTENERS_FOR_ASKING_MAX)
        return false;
    made_for_asking++;
    return listen_at(address, port);
}

bool
listeners_swallow(Address address, uint16_t port)
{
    return slot_find(wildcard_like(address), port) != NULL ||
           (is_asking && !address_is_loopback(address) && !address_equal(address, JAIL_ADDRESS));
}

void
listeners_declare(uint16_t port)
{
    g_hash_table_add(declared_ports, GUINT_TO_POINTER(port));
}

bool
listeners_is_declared(Address address, uint16_t port)
{
    return address_is_loopback(address) &&
           g_hash_table_contains(declared_ports, GUINT_TO_POINTER(port));
}
