#include "jail/sys/stream.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client that has only closed its sending half looks like one that has left. */
#define HANG_UP_GRACE_MILLISECONDS 500
#define LINGER_SECONDS 10

static gssize
transfer_plain(Stream *stream, char *bytes, size_t size, short *events)
{
    gssize count =
        *events == POLLIN ? read(stream->fd, bytes, size) : write(stream->fd, bytes, size);
    if (count < 0 && errno != EAGAIN)
        *events = 0;
    return count;
}

Stream *
stream_new(int fd, size_t size, unsigned seconds)
{
    Stream *stream = g_malloc(sizeof *stream + size);
    *stream = (Stream){fd, STREAM_OPEN, seconds, G_MAXINT64, {-1}, transfer_plain, .size = size};
    return stream;
}

void
stream_free(Stream *stream)
{
    if (stream->tls != NULL)
        stream->free_tls(stream->tls);
    close(stream->fd);
    explicit_bzero(stream->buffer, stream->size);
    g_free(stream);
}

void
stream_allow(Stream *stream, unsigned seconds)
{
    stream->deadline = g_get_monotonic_time() + seconds * G_TIME_SPAN_SECOND;
}

static bool
stop(Stream *stream, StreamState state)
{
    stream->state = state;
    return false;
}

bool
stream_await(Stream *stream, short events)
{
    if (events == 0)
        return stop(stream, STREAM_FAILED);

    struct pollfd watched[] = {{stream->fd, events}, stream->client};
    gint64 left = (stream->deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
    if (left <= 0 || poll(watched, 2, (int)MIN(left, stream->seconds * 1000L)) == 0)
        return stop(stream, STREAM_STALLED);
    if (watched[0].revents == 0 && poll(watched, 1, HANG_UP_GRACE_MILLISECONDS) == 0)
        return stop(stream, STREAM_CANCELLED);
    return true;
}

static bool
receive(Stream *stream, bool waits)
{
    memmove(stream->buffer, stream->buffer + stream->start, stream->end - stream->start);
    stream->end -= stream->start;
    stream->start = 0;
    if (stream->end == stream->size)
        return stop(stream, STREAM_FULL);

    for (;;) {
        short events = POLLIN;
        gssize count = stream->transfer(stream, stream->buffer + stream->end,
                                        stream->size - stream->end, &events);
        if (count >= 0) {
            stream->end += (size_t)count;
            return count > 0 || stop(stream, STREAM_ENDED);
        }
        if ((!waits && events != 0) || !stream_await(stream, events))
            return false;
    }
}

const char *
stream_take(Stream *stream, size_t *length)
{
    if (stream->start == stream->end && !receive(stream, true))
        return NULL;
    *length = MIN(*length, stream->end - stream->start);
    stream->start += *length;
    return stream->buffer + stream->start - *length;
}

static const char *
take_lines(Stream *stream, size_t *length, bool until_empty)
{
    for (size_t line = 0, seen = 0;; seen++) {
        if ((stream->start + seen == stream->end && !receive(stream, true)) ||
            stream->buffer[stream->start + seen] == '\0')
            return NULL;
        if (stream->buffer[stream->start + seen] != '\n')
            continue;
        if (!until_empty || seen - line < strlen("\r\n")) {
            *length = seen + 1;
            return stream_take(stream, length);
        }
        line = seen + 1;
    }
}

const char *
stream_take_line(Stream *stream, size_t *length)
{
    return take_lines(stream, length, false);
}

const char *
stream_take_head(Stream *stream, size_t *length)
{
    return take_lines(stream, length, true);
}

bool
stream_is_quiet(Stream *stream)
{
    return stream->start == stream->end && !receive(stream, false) && stream->state == STREAM_OPEN;
}

bool
stream_write(Stream *stream, const void *bytes, size_t length)
{
    bool listens = stream->client.fd >= 0;
    for (size_t sent = 0; sent < length;) {
        short events = POLLOUT;
        gssize count = stream->transfer(stream, (char *)bytes + sent, length - sent, &events);
        if (count > 0)
            sent += (size_t)count;
        else if (count == 0 || events == 0)
            return stop(stream, STREAM_FAILED);
        else if ((listens && !stream_is_quiet(stream)) ||
                 !stream_await(stream, (short)(events | (listens ? POLLIN : 0))))
            return false;
    }
    return true;
}

static struct pollfd
copy_awaits(const Stream *from, const Stream *to)
{
    return from->start < from->end ? (struct pollfd){to->fd, POLLOUT}
                                   : (struct pollfd){from->fd, POLLIN};
}

/* Returns false once either has ended. */
static bool
copy_some(Stream *from, const Stream *to)
{
    if (from->start == from->end)
        return receive(from, false) || from->state == STREAM_OPEN;
    gssize count = write(to->fd, from->buffer + from->start, from->end - from->start);
    from->start += (size_t)MAX(count, 0);
    return count > 0 || errno == EAGAIN;
}

void
stream_splice(Stream *server, Stream *client, bool has_input)
{
    for (;;) {
        struct pollfd watched[] = {{client->fd},
                                   copy_awaits(server, client),
                                   has_input ? copy_awaits(client, server) : (struct pollfd){-1}};
        if (poll(watched, G_N_ELEMENTS(watched), -1) < 0 || watched[0].revents != 0 ||
            (watched[1].revents != 0 && !copy_some(server, client)))
            return;
        if (watched[2].revents != 0 && !copy_some(client, server)) {
            shutdown(server->fd, SHUT_WR);
            has_input = false;
        }
    }
}

void
stream_linger(Stream *stream)
{
    shutdown(stream->fd, SHUT_WR);
    stream_allow(stream, LINGER_SECONDS);
    while (g_get_monotonic_time() < stream->deadline &&
           stream_take(stream, &(size_t){G_MAXSIZE}) != NULL) {
    }
}
