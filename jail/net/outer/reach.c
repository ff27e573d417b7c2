#include "jail/net/outer/reach.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <resolv.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/policy/whitelist.h"

#define ADDRESSES_MAX 32
#define HEAD_START_MILLISECONDS 250 /* before the next address is tried as well; RFC 8305 */
#define KEEPALIVE_SECONDS 60
#define UNANSWERED_MAX 1024

typedef struct {
    Address addresses[ADDRESSES_MAX];
    unsigned count;
    unsigned forbidden;
    bool is_by_number;
    bool is_on_deny_list;
} Resolved;

static Whitelist *deny_list;

void
reach_init(const GString *conf)
{
    deny_list = conf_get_deny_list(conf);
}

static bool
has_address(const char *name, Address address)
{
    bool found = false;
    struct addrinfo *list = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) != 0)
        return false;
    for (const struct addrinfo *item = list; item != NULL; item = item->ai_next)
        found |= address_in(address, address_of(item->ai_addr), ADDRESS_BITS);
    freeaddrinfo(list);
    return found;
}

/* A sealed key's provider is denied by its names and ranges like any other host. This closes the
 * ways round that: another name in its ranges, and its present addresses, asked for @by_number. */
static bool
deny_list_blocks(Address address, bool by_number)
{
    for (unsigned i = 0; i < deny_list->rules->len; i++) {
        const HostRule *rule = &g_array_index(deny_list->rules, HostRule, i);
        if (rule->name == NULL
                ? address_in(address, rule->network, rule->prefix)
                : by_number && rule->name[0] != '.' && has_address(rule->name, address))
            return true;
    }
    return false;
}

static void
consider(Resolved *resolved, Address address, ReachLimit reach)
{
    AddressClass class = address_class(address);
    bool is_on_deny_list =
        reach < REACH_SEALED && deny_list_blocks(address, resolved->is_by_number);
    resolved->is_on_deny_list |= is_on_deny_list;
    if (is_on_deny_list || (reach != REACH_LOCAL && class != ADDRESS_PUBLIC &&
                            !(class == ADDRESS_PRIVATE && reach != REACH_PUBLIC)))
        resolved->forbidden++;
    else if (resolved->count < ADDRESSES_MAX)
        resolved->addresses[resolved->count++] = address;
}

static Resolved
resolve(const char *host, ReachLimit reach)
{
    Resolved resolved = {.count = 0};
    Address address;
    struct addrinfo *list = NULL;
    if (address_parse(host, &address)) {
        resolved.is_by_number = true;
        consider(&resolved, address, reach);
    } else if (g_str_equal(host, LOOPBACK_NAME)) {
        consider(&resolved, LOOPBACK_IPV4, reach);
        consider(&resolved, LOOPBACK_IPV6, reach);
    } else if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) ==
               0) {
        for (const struct addrinfo *item = list; item != NULL; item = item->ai_next)
            consider(&resolved, address_of(item->ai_addr), reach);
        freeaddrinfo(list);
    }
    return resolved;
}

/* So that a family that is broken costs one head start, and not one for each of its addresses. */
static void
alternate_families(Resolved *resolved)
{
    Address *all = resolved->addresses;
    for (unsigned i = 1; i < resolved->count; i++) {
        unsigned other = i;
        while (other < resolved->count &&
               address_is_ipv4(all[other]) == address_is_ipv4(all[i - 1]))
            other++;
        for (; other < resolved->count && other > i; other--) {
            Address moved = all[other];
            all[other] = all[other - 1];
            all[other - 1] = moved;
        }
    }
}

static int
begin_connecting(Address address, uint16_t port)
{
    SocketAddress server;
    socklen_t size = address_with_port(address, port, &server);
    g_autofd int fd = socket(server.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && (connect(fd, &server.any, size) == 0 || errno == EINPROGRESS)
               ? g_steal_fd(&fd)
               : -1;
}

/* Takes the first of @attempts that has connected, and closes those that have failed. */
static int
take_connected(struct pollfd *attempts, unsigned count, unsigned *open)
{
    for (struct pollfd *attempt = attempts; attempt < attempts + count; attempt++) {
        if (attempt->fd < 0 || attempt->revents == 0)
            continue;

        /* A server may answer and reset before we look; its answer still counts. */
        int received = 0;
        if (!(attempt->revents & POLLERR) ||
            (ioctl(attempt->fd, FIONREAD, &received) == 0 && received > 0))
            return g_steal_fd(&attempt->fd);
        g_clear_fd(&attempt->fd, NULL);
        --*open;
    }
    return -1;
}

static int
race(const Resolved *resolved, uint16_t port)
{
    struct pollfd attempts[ADDRESSES_MAX];
    unsigned begun = 0, open = 0;
    int winner = -1;
    gint64 deadline = g_get_monotonic_time() + REACH_SECONDS * G_TIME_SPAN_SECOND;
    while (winner < 0 && (begun < resolved->count || open > 0) &&
           g_get_monotonic_time() < deadline) {
        if (begun < resolved->count) {
            attempts[begun] = (struct pollfd){
                .fd = begin_connecting(resolved->addresses[begun], port), .events = POLLOUT};
            if (attempts[begun++].fd < 0)
                continue;
            open++;
        }
        poll(attempts, begun, HEAD_START_MILLISECONDS);
        winner = take_connected(attempts, begun, &open);
    }

    for (unsigned i = 0; i < begun; i++)
        g_clear_fd(&attempts[i].fd, NULL);
    return winner;
}

static Reached
refuse(const Resolved *resolved)
{
    return resolved->is_on_deny_list ? (Reached){-1, DENY_LIST_REASON}
                                     : (Reached){-1, REACH_FORBIDDEN};
}

Reached
reach_connect(const char *host, uint16_t port, ReachLimit reach)
{
    Resolved resolved = resolve(host, reach);
    if (resolved.count == 0 && resolved.forbidden > 0)
        return refuse(&resolved);

    alternate_families(&resolved);
    int fd = race(&resolved, port);
    if (fd >= 0) {
        /* The program inside chose its own delays, and its keepalives end at the Gate. */
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    }
    return (Reached){.fd = fd};
}

/* Where there is a proxy, the resolver may drop every question about the world outside. So it gets
 * one second, and a name that took as long is not asked about again. */
bool
reach_is_exceeded(const char *host, ReachLimit reach, Reached *refusal)
{
    *refusal = (Reached){-1, REACH_FORBIDDEN};

    static GMutex lock;
    static GSList *unanswered;
    g_mutex_lock(&lock);
    bool is_known = g_slist_find_custom(unanswered, host, (GCompareFunc)strcmp) != NULL;
    g_mutex_unlock(&lock);
    if (is_known || res_init() < 0)
        return !is_known;

    int seconds = _res.retrans, tries = _res.retry; /* this thread's own */
    _res.retrans = _res.retry = 1;
    gint64 start = g_get_monotonic_time();
    Resolved resolved = resolve(host, reach);
    _res.retrans = seconds;
    _res.retry = tries;

    g_mutex_lock(&lock);
    if (resolved.count + resolved.forbidden == 0 &&
        g_get_monotonic_time() - start >= G_TIME_SPAN_SECOND &&
        g_slist_length(unanswered) < UNANSWERED_MAX)
        unanswered = g_slist_prepend(unanswered, g_strdup(host));
    g_mutex_unlock(&lock);
    *refusal = refuse(&resolved);
    return resolved.forbidden > 0;
}
