#include "jail/gate/dialer.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "jail/channel.h"
#include "jail/gate/address.h"

/* The resolver keeps its own limits, from resolv.conf. */
#define CONNECT_MILLISECONDS 30000
#define CONNECT_MILLISECONDS_IF_MORE 3000 /* while there are other addresses to try */
#define KEEPALIVE_SECONDS 60

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

typedef struct {
    int channel;
    const Whitelist *whitelist;
    TurnRule turns;
} Dialer;

/* A connected socket, or -1. */
static int
connect_to(const struct addrinfo *address)
{
    g_autofd int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS))
        return -1;

    /* A server may answer and reset before we look; its answer still counts. */
    int limit = address->ai_next != NULL ? CONNECT_MILLISECONDS_IF_MORE : CONNECT_MILLISECONDS;
    struct pollfd result = {.fd = fd, .events = POLLOUT};
    int received = 0;
    if (poll(&result, 1, limit) <= 0 ||
        ((result.revents & POLLERR) && (ioctl(fd, FIONREAD, &received) < 0 || received == 0)))
        return -1;

    /* The program inside chose its own delays, and its keepalives end at the Gate. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    return g_steal_fd(&fd);
}

/* Anyone can point a name under a wildcard at the company's network. */
static bool
may_reach(const struct addrinfo *address, Match match)
{
    AddressClass class = address_class_of(address->ai_addr);
    return class == ADDRESS_PUBLIC || (class == ADDRESS_PRIVATE && match == MATCH_EXACT);
}

/* Sets @fd and returns 0, or returns an errno. */
static int
dial(const Whitelist *whitelist, const char *host, int port, int *fd)
{
    Match match = port == (uint16_t)port ? whitelist_match(whitelist, host, port) : MATCH_NONE;
    if (match == MATCH_NONE)
        return EPERM;

    char service[8];
    g_snprintf(service, sizeof service, "%d", port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    g_autoptr(AddressList) addresses = NULL;
    if (getaddrinfo(host, service, &hints, &addresses) != 0)
        return ENOENT;

    int result = DIAL_FORBIDDEN_ADDRESS;
    for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next) {
        if (!may_reach(address, match))
            continue;
        *fd = connect_to(address);
        if (*fd >= 0)
            return 0;
        result = ECONNREFUSED;
    }
    return result;
}

static void
answer(void *job, void *data)
{
    g_autofree Packet *question = job;
    const Dialer *dialer = data;

    Packet reply = packet_make(PACKET_DIALED, 0);
    reply.id = question->id;
    Turn turn;
    bool in_turns = g_strcmp0(question->text, dialer->turns.host) == 0;
    reply.value = in_turns && !turn_take(&turn, &dialer->turns)
                      ? ESTALE
                      : dial(dialer->whitelist, question->text, question->value, &reply.fds[0]);
    channel_send(dialer->channel, &reply, true);
    packet_close_fds(&reply);
    if (in_turns)
        turn_end(&turn, &dialer->turns, reply.value == 0);
}

void
dialer_serve(int channel, const Whitelist *whitelist, TurnRule turns)
{
    static Dialer dialer; /* threads may still be resolving when this returns */
    dialer = (Dialer){channel, whitelist, turns};
    GThreadPool *pool = NULL;

    Packet packet;
    while (channel_receive(channel, &packet, -1)) {
        packet_close_fds(&packet);
        if (pool == NULL)
            pool = g_thread_pool_new(answer, &dialer, DIALS_MAX, FALSE, NULL);
        if (g_thread_pool_unprocessed(pool) > DIALS_MAX)
            return; /* the other half keeps to the limit, unless it was taken over */
        g_thread_pool_push(pool, g_memdup2(&packet, sizeof packet), NULL);
    }
}
