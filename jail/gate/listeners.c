#include "jail/gate/listeners.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "jail/gate/address.h"
#include "jail/gate/connection.h"
#include "jail/gate/loop.h"

/* Stand-ins are not reused before the range is spent, so a cached one never means another host. */
#define FIRST_STAND_IN (STAND_IN_NETWORK + 256)
#define STAND_IN_COUNT (127 * STAND_INS_MAX)

/* A shared listener takes its port from the Jail. That is no loss where the Jail may not bind, and
 * is put off for other ports until a range is wider than this. */
#define UNPRIVILEGED_PORTS 1024
#define OWN_LISTENERS_PREFIX 24

typedef struct {
    char *name;
    uint32_t address;
    GPtrArray *listeners;
} StandIn;

/* Where every connection to a listener goes, whatever its address. */
typedef struct {
    const char *host;
    uint16_t port;
} Target;

static const Whitelist *whitelist;
static StandIn stand_ins[STAND_INS_MAX]; /* a ring */
static GHashTable *stand_in_by_name;
static unsigned stand_ins_made;
static GHashTable *range_filters; /* a shared listener's port to its GArray of sock_filter */
static int reserve = -1;          /* a descriptor to give up when there are no more */

static const HostRule *
rule_at(unsigned index)
{
    return &g_array_index(whitelist->rules, HostRule, index);
}

const char *
listeners_host_at(uint32_t address, char room[16])
{
    if (address_in(address, STAND_IN_NETWORK, STAND_IN_PREFIX)) {
        const StandIn *stand_in = &stand_ins[(address - FIRST_STAND_IN) % STAND_INS_MAX];
        return stand_in->address == address ? stand_in->name : NULL;
    }
    if (address_in(address, ADDRESS(127, 0, 0, 0), 8))
        return NULL;
    address_format(address, room);
    return room;
}

static int
new_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static void
on_connection(Watch *listener, uint32_t events)
{
    struct sockaddr_in local = {0};
    int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 && errno == EMFILE) {
        /* Left waiting, the connection would wake the loop for ever. */
        g_clear_fd(&reserve, NULL);
        connection_open(accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC), NULL, 0);
        reserve = new_socket();
    }
    if (fd < 0)
        return;

    const Target *target = listener->owner;
    if (target != NULL) {
        connection_open(fd, target->host, target->port);
        return;
    }

    char room[INET_ADDRSTRLEN];
    getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    connection_open(fd, listeners_host_at(ntohl(local.sin_addr.s_addr), room),
                    ntohs(local.sin_port));
}

static void
listener_free(void *listener)
{
    loop_close(listener);
    g_free(listener);
}

static bool
turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

static Watch *
listener_new(uint32_t address, uint16_t port, const struct sock_fprog *filter)
{
    Watch *listener = g_new(Watch, 1);
    *listener = (Watch){.fd = new_socket(), .ready = on_connection};

    /* SO_REUSEPORT lets a shared listener stand beside the others, and entries overlap. */
    struct sockaddr_in local = address_with_port(address, port);
    int fd = listener->fd;
    if (fd >= 0 && turn_on(fd, SOL_SOCKET, SO_REUSEPORT) && turn_on(fd, IPPROTO_TCP, TCP_NODELAY) &&
        (filter == NULL ||
         setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof *filter) == 0) &&
        bind(fd, (struct sockaddr *)&local, sizeof local) == 0 && listen(fd, SOMAXCONN) == 0 &&
        loop_watch(listener, EPOLLIN))
        return listener;

    int cause = errno;
    listener_free(listener);
    errno = cause;
    return NULL;
}

void
listeners_adopt(int fd, const char *host, uint16_t port)
{
    Watch *listener = g_new(Watch, 1);
    *listener = (Watch){fd, on_connection, g_memdup2(&(Target){host, port}, sizeof(Target))};
    loop_watch(listener, EPOLLIN);
}

static StandIn *
stand_in_new(const char *name)
{
    StandIn *stand_in = &stand_ins[stand_ins_made % STAND_INS_MAX];
    if (stand_in->name != NULL) {
        g_hash_table_remove(stand_in_by_name, stand_in->name);
        g_ptr_array_unref(stand_in->listeners);
        g_free(stand_in->name);
    }
    *stand_in = (StandIn){
        .name = g_strdup(name),
        .address = FIRST_STAND_IN + stand_ins_made,
        .listeners = g_ptr_array_new_with_free_func(listener_free),
    };
    stand_ins_made = (stand_ins_made + 1) % STAND_IN_COUNT;
    return stand_in;
}

bool
listeners_stand_in(const char *name, uint32_t *address)
{
    StandIn *stand_in = g_hash_table_lookup(stand_in_by_name, name);
    bool known = stand_in != NULL;

    for (unsigned i = 0; !known && i < whitelist->rules->len; i++) {
        if (!host_rule_covers(rule_at(i), name))
            continue;
        if (stand_in == NULL)
            stand_in = stand_in_new(name);

        /* The Jail may have taken one port for itself; the others still work. */
        uint16_t room[2];
        for (const uint16_t *port = host_rule_ports(rule_at(i), room); *port != 0; port++) {
            Watch *listener = listener_new(stand_in->address, *port, NULL);
            if (listener != NULL)
                g_ptr_array_add(stand_in->listeners, listener);
        }
    }

    *address = stand_in != NULL ? stand_in->address : 0;
    if (stand_in != NULL && stand_in->listeners->len == 0)
        return false;
    if (stand_in != NULL && !known)
        g_hash_table_insert(stand_in_by_name, stand_in->name, stand_in);
    return true;
}

/* Appends: if the destination is in this range, take the packet or drop it. */
static void
filter_add(GArray *filter, uint32_t network, unsigned prefix, bool take)
{
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + (int)offsetof(struct iphdr, daddr)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, address_mask(prefix)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, network, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, take ? UINT32_MAX : 0),
    };
    g_array_append_vals(filter, steps, G_N_ELEMENTS(steps));
}

static void
share_port(const HostRule *rule, uint16_t port)
{
    GArray *filter = g_hash_table_lookup(range_filters, GUINT_TO_POINTER(port));
    if (filter == NULL) {
        filter = g_array_new(FALSE, FALSE, sizeof(struct sock_filter));
        g_hash_table_insert(range_filters, GUINT_TO_POINTER(port), filter);
        filter_add(filter, ADDRESS(127, 0, 0, 0), 8, false);
        filter_add(filter, ADDRESS(169, 254, 0, 0), 16, false);
        filter_add(filter, STAND_IN_NETWORK, STAND_IN_PREFIX, false);
    }
    filter_add(filter, rule->network, rule->prefix, true);
}

static bool
listen_for_addresses(const HostRule *rule, uint16_t port)
{
    if (rule->prefix < (port < UNPRIVILEGED_PORTS ? 32 : OWN_LISTENERS_PREFIX)) {
        share_port(rule, port);
        return true;
    }
    for (uint32_t offset = 0; offset <= ~address_mask(rule->prefix); offset++)
        if (listener_new(rule->network + offset, port, NULL) == NULL)
            return false;
    return true;
}

static gboolean
fails_to_listen(void *port, void *value, void *unused)
{
    GArray *filter = value;
    g_array_append_vals(filter, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0), 1);
    struct sock_fprog program = {MIN(filter->len, G_MAXUSHORT), (struct sock_filter *)filter->data};
    return listener_new(INADDR_ANY, GPOINTER_TO_UINT(port), &program) == NULL;
}

bool
listeners_init(const Whitelist *hosts)
{
    whitelist = hosts;
    stand_in_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    range_filters = g_hash_table_new(NULL, NULL);
    reserve = new_socket();

    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        uint16_t room[2];
        for (const uint16_t *port = host_rule_ports(rule_at(i), room); *port != 0; port++)
            if (rule_at(i)->name == NULL && !listen_for_addresses(rule_at(i), *port))
                return false;
    }
    return g_hash_table_find(range_filters, fails_to_listen, NULL) == NULL;
}

bool
listeners_share_port(uint16_t port)
{
    return g_hash_table_contains(range_filters, GUINT_TO_POINTER(port));
}
