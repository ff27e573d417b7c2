#include "jail/proxy/podman/filter/stream.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/proxy/podman/filter/filter.h"

#define FLOW_SIZE 65536

typedef struct {
    int from; /* -1 while nothing is to be read */
    int to;
    size_t sent;
    size_t length;
    char bytes[FLOW_SIZE];
} Flow;

gint64
stream_deadline(int seconds)
{
    return g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
}

static bool
await(int fd, short events, gint64 deadline)
{
    gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    return left > 0 && poll(&(struct pollfd){.fd = fd, .events = events}, 1, (int)left) > 0;
}

gssize
stream_read(int fd, char *bytes, size_t size, gint64 deadline)
{
    gssize count;
    while ((count = read(fd, bytes, size)) < 0 && errno == EAGAIN && await(fd, POLLIN, deadline)) {
    }
    return count;
}

bool
podman_stream_write(int fd, const char *bytes, size_t length, gint64 deadline)
{
    for (size_t sent = 0; sent < length;) {
        gssize count = write(fd, bytes + sent, length - sent);
        if (count < 0 && (errno != EAGAIN || !await(fd, POLLOUT, deadline)))
            return false;
        sent += (size_t)MAX(count, 0);
    }
    return true;
}

int
stream_status(const char *bytes, size_t length)
{
    char start[sizeof "HTTP/1.1 200"] = "";
    memcpy(start, bytes, MIN(length, sizeof start - 1));
    return g_str_has_prefix(start, "HTTP/1.")
               ? (int)g_ascii_strtoull(start + strlen("HTTP/1.1 "), NULL, 10)
               : 0;
}

static struct pollfd
flow_awaits(const Flow *flow)
{
    return flow->sent < flow->length ? (struct pollfd){.fd = flow->to, .events = POLLOUT}
                                     : (struct pollfd){.fd = flow->from, .events = POLLIN};
}

/* Returns false once it has ended. */
static bool
flow_advance(Flow *flow)
{
    bool is_sending = flow->sent < flow->length;
    gssize count = is_sending ? write(flow->to, flow->bytes + flow->sent, flow->length - flow->sent)
                              : read(flow->from, flow->bytes, sizeof flow->bytes);
    if (count < 0 && errno == EAGAIN)
        return true;
    if (count <= 0) {
        flow->from = -1;
        flow->sent = flow->length;
        return false;
    }

    flow->sent = is_sending ? flow->sent + (size_t)count : 0;
    flow->length = is_sending ? flow->length : (size_t)count;
    return true;
}

/* A container may be silent for as long as it likes. The client's leaving ends this, and so does
 * the end of the launch. */
void
stream_relay(int server, int client, bool has_input)
{
    Flow down = {.from = server, .to = client};
    Flow up = {.from = -1, .to = server};
    for (;;) {
        struct pollfd watched[] = {flow_awaits(&down), flow_awaits(&up), {.fd = client}};
        if (poll(watched, G_N_ELEMENTS(watched), -1) < 0 || watched[2].revents != 0 ||
            (watched[0].revents != 0 && !flow_advance(&down)))
            return;
        if (watched[1].revents != 0 && !flow_advance(&up))
            shutdown(server, SHUT_WR);

        if (has_input && down.length > 0) {
            int status = stream_status(down.bytes, down.length);
            up.from = status == STATUS_SWITCHED || status == STATUS_OK ? client : -1;
            has_input = false;
        }
    }
}
