#include "jail/proxy/http/stream.h"

#include <errno.h>
#include <glib.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A client that has only closed its sending half looks like one that has left. */
#define HANG_UP_GRACE_MILLISECONDS 500
#define LINGER_SECONDS 10

Stream *
stream_new(int fd, int client, unsigned seconds)
{
    Stream *stream = g_new0(Stream, 1);
    stream->fd = fd;
    stream->client = client;
    stream->seconds = seconds;
    return stream;
}

void
stream_free(Stream *stream)
{
    SSL_free(stream->tls);
    close(stream->fd);
    explicit_bzero(stream->buffer, stream->end);
    g_free(stream);
}

static bool
stop(Stream *stream, StreamState state)
{
    stream->state = state;
    return false;
}

static bool
await(Stream *stream, short events)
{
    struct pollfd watched[] = {{stream->fd, events}, {stream->client, POLLRDHUP}};
    if (poll(watched, 2, (int)stream->seconds * 1000) == 0)
        return stop(stream, STREAM_STALLED);
    if (watched[0].revents == 0 && poll(watched, 1, HANG_UP_GRACE_MILLISECONDS) == 0)
        return stop(stream, STREAM_CANCELLED);
    return true;
}

/* After a call that moved nothing: the events to wait for, or 0 with the state set. */
static short
find_wanted(Stream *stream, int result, short plain)
{
    int error = stream->tls != NULL ? SSL_get_error(stream->tls, result) : 0;
    bool is_plain = stream->tls == NULL;
    if (is_plain ? result < 0 && errno == EAGAIN
                 : error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return (short)(is_plain ? plain : error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);

    stream->state =
        (is_plain ? result == 0 : error == SSL_ERROR_ZERO_RETURN) ? STREAM_ENDED : STREAM_FAILED;
    ERR_clear_error();
    return 0;
}

bool
stream_shake_hands(Stream *stream)
{
    for (int result; (result = SSL_connect(stream->tls)) != 1;) {
        short wanted = find_wanted(stream, result, 0);
        if (wanted == 0 || !await(stream, wanted))
            return false;
    }
    return true;
}

static bool
receive(Stream *stream, bool waits)
{
    memmove(stream->buffer, stream->buffer + stream->start, stream->end - stream->start);
    stream->end -= stream->start;
    stream->start = 0;
    int room = (int)(sizeof stream->buffer - stream->end);
    if (room == 0)
        return stop(stream, STREAM_FULL);

    for (char *free = stream->buffer + stream->end;;) {
        int count = stream->tls != NULL ? SSL_read(stream->tls, free, room)
                                        : (int)read(stream->fd, free, (size_t)room);
        if (count > 0) {
            stream->end += (size_t)count;
            return true;
        }
        short wanted = find_wanted(stream, count, POLLIN);
        if (wanted == 0 || !waits || !await(stream, wanted))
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
        if (stream->start + seen == stream->end && !receive(stream, true))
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
    bool is_tls = stream->tls != NULL;
    for (const char *rest = bytes; length > 0;) {
        int count = is_tls ? SSL_write(stream->tls, rest, (int)length)
                           : (int)write(stream->fd, rest, length);
        if (count > 0) {
            rest += count;
            length -= (size_t)count;
            continue;
        }
        short wanted = find_wanted(stream, count, POLLOUT);
        if (wanted == 0 || (is_tls && !stream_is_quiet(stream)) ||
            !await(stream, (short)(wanted | (is_tls ? POLLIN : 0))))
            return false;
    }
    return true;
}

void
stream_linger(Stream *stream)
{
    shutdown(stream->fd, SHUT_WR);
    stream->seconds = LINGER_SECONDS;
    gint64 deadline = g_get_monotonic_time() + LINGER_SECONDS * G_TIME_SPAN_SECOND;
    while (g_get_monotonic_time() < deadline && stream_take(stream, &(size_t){SIZE_MAX}) != NULL) {
    }
}
