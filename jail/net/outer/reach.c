#include "jail/net/outer/reach.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <resolv.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/whitelist.h"
#include "jail/sys/conf.h"
#include "jail/sys/http.h"

#define REACH_SECONDS 30 /* the resolver keeps its own limits, from resolv.conf */
#define REACH_FORBIDDEN                                                                            \
    "it resolves to a loopback or link-local address, or to a private one without being allowed by its exact name"
#define ADDRESSES_MAX 32
#define HEAD_START_MILLISECONDS 250 /* before the next address is tried as well; RFC 8305 */
#define KEEPALIVE_SECONDS 60
#define UNANSWERED_MAX 1024
#define PROXY_REPLY_SIZE_MAX 16384

typedef struct {
    Address addresses[ADDRESSES_MAX];
    unsigned count;
    unsigned forbidden;
    bool is_by_number;
    bool is_on_deny_list;
} Resolved;

static Whitelist *deny_list;
static const char *proxy_host; /* NULL if there is none */
static uint16_t proxy_port;
static const char *no_proxy; /* or NULL */

void
reach_init(const GString *conf)
{
    deny_list = conf_get_deny_list(conf);
    proxy_host = conf_get(conf, CONF_PROXY_HOST);
    proxy_port = (uint16_t)conf_to_number(conf_get(conf, CONF_PROXY_PORT));
    no_proxy = conf_get(conf, CONF_NO_PROXY);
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

static Reached
connect_directly(const char *host, uint16_t port, ReachLimit reach)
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

/* Whether @host resolves, here, to any address that it may not have. If so, @refusal says why.
 * Where there is a proxy, the resolver may drop every question about the world outside. So it gets
 * one second, and a name that took as long is not asked about again. */
static bool
is_out_of_reach(const char *host, ReachLimit reach, Reached *refusal)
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

/* Cuts a ":PORT" off @item, and brackets. Returns false if that is another port than @port. */
static bool
cut_port(char **item, uint16_t port)
{
    char *colon = strrchr(*item, ':');
    bool has_port = colon != NULL && (colon == strchr(*item, ':') || colon[-1] == ']');
    if (has_port)
        *colon = '\0';
    *item = g_strstrip(g_strdelimit(*item, "[]", ' '));
    return !has_port || g_ascii_strtoull(colon + 1, NULL, 10) == port;
}

static bool
range_covers(char *item, Address address)
{
    char *slash = strchr(item, '/');
    if (slash != NULL)
        *slash = '\0';
    Address network;
    guint64 bits = 0;
    if (!address_parse(item, &network) ||
        (slash != NULL && !g_ascii_string_to_unsigned(slash + 1, 10, 0, ADDRESS_BITS, &bits, NULL)))
        return false;
    unsigned prefix = slash == NULL              ? ADDRESS_BITS
                      : address_is_ipv4(network) ? IPV4_PREFIX(bits)
                                                 : bits;
    return address_in(address, address_first(network, prefix), prefix);
}

/* As curl reads it: a name stands for those below it too, with or without a dot in front. */
static bool
exception_covers(char *item, const char *host, uint16_t port)
{
    Address address;
    if (g_str_equal(item, "*"))
        return true;
    if (!cut_port(&item, port))
        return false;
    if (address_parse(host, &address))
        return range_covers(item, address);

    if (g_str_has_suffix(item, "."))
        item[strlen(item) - 1] = '\0';
    g_autofree char *suffix = g_strconcat(".", item + strspn(item, "*."), NULL);
    return g_str_equal(host, suffix + 1) || g_str_has_suffix(host, suffix);
}

static bool
proxy_is_for(const char *host, uint16_t port)
{
    if (proxy_host == NULL || no_proxy == NULL)
        return proxy_host != NULL;

    g_autofree char *lower = g_ascii_strdown(no_proxy, -1);
    g_auto(GStrv) items = g_strsplit_set(lower, ", \t\r\n", -1);
    for (char **item = items; *item != NULL; item++)
        if (**item != '\0' && exception_covers(*item, host, port))
            return false;
    return true;
}

/* It all fits in a new socket's buffer. The kernel copies the header that authenticates, if there
 * is one, so the password is never in the Gate's memory. */
static bool
send_request(int fd, const char *host, uint16_t port)
{
    bool bracketed = strchr(host, ':') != NULL;
    g_autofree char *target =
        g_strdup_printf("%s%s%s:%u", bracketed ? "[" : "", host, bracketed ? "]" : "", port);
    g_autofree char *head = g_strdup_printf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    struct stat file = {0};
    fstat(PROXY_CREDENTIAL_FD, &file);
    return send(fd, head, strlen(head), MSG_MORE) == (ssize_t)strlen(head) &&
           (file.st_size == 0 ||
            sendfile(fd, PROXY_CREDENTIAL_FD, &(off_t){0}, (size_t)file.st_size) == file.st_size) &&
           send(fd, "\r\n", 2, 0) == 2;
}

/* What follows the reply's head is the host's, and must stay in the socket. */
static gssize
take_one_byte(Stream *stream, char *bytes, size_t size, short *events)
{
    gssize count = recv(stream->fd, bytes, 1, 0);
    *events = count < 0 && errno == EAGAIN ? POLLIN : 0;
    return count;
}

/* The status, or 0. */
static unsigned
read_reply(int fd)
{
    g_autoptr(Stream) proxy = stream_new(fd, PROXY_REPLY_SIZE_MAX, REACH_SECONDS);
    proxy->transfer = take_one_byte;
    stream_allow(proxy, REACH_SECONDS);
    g_autoptr(HttpMessage) reply = http_read_reply(proxy, "CONNECT", NULL);
    proxy->fd = -1; /* it is still the caller's */
    return reply != NULL ? reply->status : 0;
}

/* With CONNECT, at whatever port. The proxy resolves the name, and the host machine may be unable
 * to. Where it is able, the addresses are checked as well. */
static Reached
connect_by_proxy(const char *host, uint16_t port, ReachLimit reach)
{
    Reached refusal;
    if (is_out_of_reach(host, reach, &refusal))
        return refusal;

    g_autofd int fd = connect_directly(proxy_host, proxy_port, REACH_LOCAL).fd;
    unsigned status = fd >= 0 && send_request(fd, host, port) ? read_reply(fd) : 0;
    if (status / 100 == 2)
        return (Reached){.fd = g_steal_fd(&fd)};

    Reached failure = {-1, "the proxy in HTTPS_PROXY does not answer, or not in HTTP/1"};
    if (status != 0)
        g_snprintf(failure.refusal, sizeof failure.refusal,
                   "the proxy in HTTPS_PROXY answered %u%s", status,
                   status == 401 || status == 407 ? "; check the user and password there" : "");
    return failure;
}

Reached
reach_connect(const char *host, uint16_t port, ReachLimit reach)
{
    return reach != REACH_LOCAL && proxy_is_for(host, port) ? connect_by_proxy(host, port, reach)
                                                            : connect_directly(host, port, reach);
}
