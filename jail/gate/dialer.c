#include "jail/gate/dialer.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "jail/channel.h"
#include "jail/gate/address.h"
#include "jail/gate/brief.h"
#include "jail/gate/log.h"

/* The resolver keeps its own limits, from resolv.conf. */
#define CONNECT_MILLISECONDS 30000
#define CONNECT_MILLISECONDS_IF_MORE 3000 /* while there are other addresses to try */
#define KEEPALIVE_SECONDS 60

typedef struct addrinfo AddressList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressList, freeaddrinfo)

typedef struct {
    int channel;
    const Whitelist *whitelist;
    const GString *brief;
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

static bool
is_relayed(const Dialer *dialer, const char *host, const char *service)
{
    for (const char *port = NULL; (port = brief_next(dialer->brief, BRIEF_RELAYED, port)) != NULL;)
        if (g_str_equal(host, LOOPBACK_TEXT) && g_str_equal(port, service))
            return true;
    return false;
}

/* Sets @fd and returns 0, or returns an errno. */
static int
dial(const Dialer *dialer, const char *host, int port, int *fd)
{
    char service[12];
    g_snprintf(service, sizeof service, "%d", port);
    bool relayed = is_relayed(dialer, host, service);
    Match match =
        port == (uint16_t)port ? whitelist_match(dialer->whitelist, host, port) : MATCH_NONE;
    if (match == MATCH_NONE && !relayed)
        return EPERM;

    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    g_autoptr(AddressList) addresses = NULL;
    if (getaddrinfo(host, service, &hints, &addresses) != 0)
        return ENOENT;

    int result = DIAL_FORBIDDEN_ADDRESS;
    for (const struct addrinfo *address = addresses; address != NULL; address = address->ai_next) {
        if (!relayed && !may_reach(address, match))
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
                      : dial(dialer, question->text, question->value, &reply.fds[0]);
    channel_send(dialer->channel, &reply, true);
    packet_close_fds(&reply);
    if (in_turns)
        turn_end(&turn, &dialer->turns, reply.value == 0);
}

static void
note_denial(const Packet *packet)
{
    bool blocked = packet->kind == PACKET_BLOCKED;
    log_note(&(LogEntry){.host = blocked ? LOOPBACK_TEXT : packet->text,
                         .port = (uint16_t)packet->value,
                         .reason = blocked ? packet->text : NULL,
                         .count = 1});
}

void
dialer_serve(int channel, const Whitelist *whitelist, const GString *brief)
{
    static Dialer dialer; /* threads may still be resolving when this returns */
    dialer = (Dialer){channel,
                      whitelist,
                      brief,
                      {brief_next(brief, BRIEF_TURN_HOST, NULL),
                       brief_next(brief, BRIEF_TURN_LOCK, NULL),
                       brief_next(brief, BRIEF_TURN_FILE, NULL)}};
    log_init(brief_next(brief, BRIEF_LOG, NULL), brief_next(brief, BRIEF_LABEL, NULL));

    GThreadPool *pool = NULL;
    for (Packet packet; channel_receive(channel, &packet, log_tend()) || errno == EAGAIN;) {
        packet_close_fds(&packet);
        if (packet.kind != PACKET_DIAL) {
            if (packet.kind != 0)
                note_denial(&packet);
            continue;
        }
        if (pool == NULL)
            pool = g_thread_pool_new(answer, &dialer, DIALS_MAX, FALSE, NULL);
        if (g_thread_pool_unprocessed(pool) > DIALS_MAX)
            break; /* the other half keeps to the limit, unless it was taken over */
        g_thread_pool_push(pool, g_memdup2(&packet, sizeof packet), NULL);
    }
    log_flush();
}
