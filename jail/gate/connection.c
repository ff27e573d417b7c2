#include "jail/gate/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/gate/denials.h"
#include "jail/gate/dialer.h"
#include "jail/gate/loop.h"

#define EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET)
#define SPLICE_SIZE (1 << 20)
#define SPLICES_PER_TURN 16 /* then other connections get their turn */

/* After one side has failed, the other has this long, from its last progress, to take the rest. */
#define BROKEN_SECONDS 30
#define SWEEP_MILLISECONDS 10

enum {
    INSIDE,
    OUTSIDE
};

/* One socket, and the bytes that come from it. */
typedef struct {
    Watch watch;
    int pipe[2]; /* held only while bytes wait in it */
    size_t waiting;
    bool ended;  /* nothing more will be read from it */
    bool failed; /* it was reset: nothing more can be written to it */
} Side;

typedef struct {
    uint64_t id;
    char *host;
    uint16_t port;
    Side sides[2];
    gint64 deadline; /* 0 unless it is broken */
} Connection;

static Watch dialer;
static GHashTable *connections; /* by id */
static GQueue undialled;        /* waiting for room with the dialer */
static unsigned dialling;
static GQueue broken;
static uint64_t last_id;
static uint64_t progress;
static int spare_pipe[2] = {-1, -1};

static void
reset_on_close(int socket)
{
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static void
connection_close(Connection *connection, bool reset)
{
    for (Side *side = connection->sides; side < connection->sides + 2; side++) {
        if (reset && side->watch.fd >= 0)
            reset_on_close(side->watch.fd);
        loop_close(&side->watch);
        g_clear_fd(&side->pipe[0], NULL);
        g_clear_fd(&side->pipe[1], NULL);
    }
    if (connection->deadline != 0)
        g_queue_remove(&broken, connection);
    g_hash_table_remove(connections, &connection->id);
    g_free(connection->host);
    g_free(connection);
}

static void
move_pipe(int from[2], int to[2])
{
    to[0] = g_steal_fd(&from[0]);
    to[1] = g_steal_fd(&from[1]);
}

static void
release_pipe(Side *side)
{
    if (side->waiting == 0 && spare_pipe[0] < 0)
        move_pipe(side->pipe, spare_pipe);
    g_clear_fd(&side->pipe[0], NULL);
    g_clear_fd(&side->pipe[1], NULL);
    side->waiting = 0;
}

/* Returns whether it got bytes. */
static bool
fill(Side *from)
{
    if (spare_pipe[0] >= 0)
        move_pipe(spare_pipe, from->pipe);

    ssize_t count =
        from->pipe[0] < 0 && pipe2(from->pipe, O_NONBLOCK | O_CLOEXEC) < 0
            ? -1
            : splice(from->watch.fd, NULL, from->pipe[1], NULL, SPLICE_SIZE, SPLICE_F_NONBLOCK);
    if (count > 0) {
        from->waiting = (size_t)count;
        return true;
    }
    from->ended = count == 0 || errno != EAGAIN;
    from->failed |= count < 0 && errno != EAGAIN;
    release_pipe(from);
    return false;
}

/* Returns whether the pipe is empty. What cannot be delivered any more is dropped, so that a sender
 * is not stuck, and goes on to read its own last bytes. */
static bool
flush(Side *from, Side *to)
{
    while (from->waiting > 0 && !to->failed) {
        ssize_t count =
            splice(from->pipe[0], NULL, to->watch.fd, NULL, from->waiting, SPLICE_F_NONBLOCK);
        if (count < 0 && errno == EAGAIN)
            return false;
        if (count > 0)
            from->waiting -= (size_t)count;
        else
            to->failed = true;
    }
    release_pipe(from);
    return true;
}

static void
pump(Connection *connection, int direction)
{
    Side *from = &connection->sides[direction];
    Side *to = &connection->sides[!direction];

    for (int turns = 0; !from->ended; turns++) {
        if (turns == SPLICES_PER_TURN) {
            loop_rearm(&from->watch, EVENTS);
            return;
        }
        if (from->waiting == 0 && !fill(from))
            break;

        size_t before = from->waiting;
        bool emptied = flush(from, to);
        if (from->waiting < before && !to->failed) {
            progress += direction == INSIDE;
            if (connection->deadline != 0)
                connection->deadline = g_get_monotonic_time() + BROKEN_SECONDS * G_TIME_SPAN_SECOND;
        }
        if (!emptied)
            return;
    }
    if (from->ended && !from->failed)
        shutdown(to->watch.fd, SHUT_WR);
}

static void
on_socket(Watch *watch, uint32_t events)
{
    Connection *connection = watch->owner;
    Side *sides = connection->sides;
    int which = watch == &sides[INSIDE].watch ? INSIDE : OUTSIDE;

    sides[which].failed |= (events & EPOLLERR) != 0;
    if (!sides[which].ended)
        pump(connection, which);
    if (sides[!which].waiting > 0)
        pump(connection, !which);

    if (sides[INSIDE].ended && sides[OUTSIDE].ended &&
        !(sides[INSIDE].failed || sides[OUTSIDE].failed)) {
        connection_close(connection, false);
    } else if ((sides[INSIDE].failed || sides[OUTSIDE].failed) && connection->deadline == 0) {
        connection->deadline = g_get_monotonic_time() + BROKEN_SECONDS * G_TIME_SPAN_SECOND;
        g_queue_push_tail(&broken, connection);
    }
}

/* A reset throws away what the kernel has not sent yet. */
static bool
has_delivered(const Side *from, const Side *to)
{
    int unsent = 0;
    return to->failed ||
           (from->ended && (ioctl(to->watch.fd, TIOCOUTQ, &unsent) < 0 || unsent == 0));
}

int
connections_sweep(void)
{
    for (GList *item = broken.head; item != NULL;) {
        Connection *connection = item->data;
        const Side *sides = connection->sides;
        item = item->next;
        if ((has_delivered(&sides[INSIDE], &sides[OUTSIDE]) &&
             has_delivered(&sides[OUTSIDE], &sides[INSIDE])) ||
            g_get_monotonic_time() > connection->deadline)
            connection_close(connection, true);
    }
    return broken.length > 0 ? SWEEP_MILLISECONDS : -1;
}

static void
dial_more(void)
{
    while (dialling < DIALS_MAX && undialled.length > 0) {
        Connection *connection = g_queue_pop_head(&undialled);
        Packet packet = packet_make(PACKET_DIAL, connection->port);
        packet.id = connection->id;
        g_strlcpy(packet.text, connection->host, sizeof packet.text);
        if (channel_send(dialer.fd, &packet, true))
            dialling++;
        else
            connection_close(connection, true);
    }
}

static void
on_dialled(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_close(watch);
        return;
    }

    Connection *connection = g_hash_table_lookup(connections, &packet.id);
    Side *sides = connection->sides;
    sides[OUTSIDE].watch.fd = packet.fds[0];
    if (packet.value == DIAL_FORBIDDEN_ADDRESS)
        denials_tell(PACKET_REFUSED, connection->host, 0);
    if (packet.fds[0] < 0 || !loop_watch(&sides[INSIDE].watch, EVENTS) ||
        !loop_watch(&sides[OUTSIDE].watch, EVENTS))
        connection_close(connection, true);
    dialling--;
    dial_more();
}

bool
connections_init(int channel)
{
    connections = g_hash_table_new(g_int64_hash, g_int64_equal);
    dialer = (Watch){.fd = channel, .ready = on_dialled};
    return loop_watch(&dialer, EPOLLIN);
}

void
connection_open(int inside, const char *host, uint16_t port)
{
    if (host == NULL || g_hash_table_size(connections) >= CONNECTIONS_MAX) {
        reset_on_close(inside);
        close(inside);
        return;
    }

    Connection *connection = g_new(Connection, 1);
    *connection = (Connection){.id = ++last_id, .host = g_strdup(host), .port = port};
    connection->sides[INSIDE] = (Side){.watch = {inside, on_socket, connection}, .pipe = {-1, -1}};
    connection->sides[OUTSIDE] = (Side){.watch = {-1, on_socket, connection}, .pipe = {-1, -1}};
    g_hash_table_insert(connections, &connection->id, connection);
    g_queue_push_tail(&undialled, connection);
    dial_more();
}

static gboolean
is_sending(void *id, void *value, void *unused)
{
    const Connection *connection = value;
    const Side *sides = connection->sides;
    char byte;
    if (sides[OUTSIDE].watch.fd < 0) /* worth waiting for only if there is something to send */
        return recv(sides[INSIDE].watch.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
    return !has_delivered(&sides[INSIDE], &sides[OUTSIDE]);
}

bool
connections_are_sending(void)
{
    return g_hash_table_find(connections, is_sending, NULL) != NULL;
}

bool
connections_cut_unsent(void)
{
    bool any = false;
    g_autoptr(GList) all = g_hash_table_get_values(connections);
    for (const GList *item = all; item != NULL; item = item->next) {
        Connection *connection = item->data;
        if (!connection->sides[INSIDE].ended && is_sending(NULL, connection, NULL)) {
            connection_close(connection, true);
            any = true;
        }
    }
    return any;
}

uint64_t
connections_progress(void)
{
    return progress;
}

bool
connections_have_dialer(void)
{
    return dialer.fd >= 0;
}
