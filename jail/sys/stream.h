/* One end of a connection, with a buffer, for a thread or a process that may wait. It knows nothing
 * of what it carries. Every wait has a limit, but for stream_splice. */
#pragma once

#include <glib.h>
#include <poll.h>
#include <stdbool.h>

#define STREAM_SECONDS_MAX (G_MAXINT / 1000)

typedef enum {
    STREAM_OPEN,
    STREAM_ENDED,
    STREAM_FAILED,
    STREAM_STALLED,
    STREAM_FULL,      /* what was to be read in one piece is larger than the buffer */
    STREAM_CANCELLED, /* the client has gone */
} StreamState;

typedef struct Stream Stream;
struct Stream {
    int fd; /* it does not block */
    StreamState state;
    unsigned seconds;     /* the limit for each wait */
    gint64 deadline;      /* and for all of them, as a monotonic time */
    struct pollfd client; /* on a stream to a server: the event that says the client has gone */

    /* Reads if @events is POLLIN, and otherwise writes. With -1 it sets @events to what must be
     * waited for, or to 0 if it has failed. TLS replaces it, so only its user links OpenSSL. */
    gssize (*transfer)(Stream *stream, char *bytes, size_t size, short *events);
    void *tls;
    GDestroyNotify free_tls;

    size_t size;
    size_t start, end; /* of what was received and not taken */
    char buffer[];
};

/* Takes @fd; if that is -1, the first call fails. @size is the limit for a line or a head. */
Stream *stream_new(int fd, size_t size, unsigned seconds);
void stream_free(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* Sets its deadline. */
void stream_allow(Stream *stream, unsigned seconds);

/* Waits for @events. With none, it fails. */
bool stream_await(Stream *stream, short events);

/* Each of these returns what it took, which lasts until the next call, and sets @length; or returns
 * NULL and sets the state. The first takes from 1 to @length bytes, the second a line, and the
 * third lines up to an empty one. At a NUL, these two give up and leave the state as it is. */
const char *stream_take(Stream *stream, size_t *length);
const char *stream_take_line(Stream *stream, size_t *length);
const char *stream_take_head(Stream *stream, size_t *length);

/* On a stream with a client, this also gives up if the server answers instead of reading on. */
bool stream_write(Stream *stream, const void *bytes, size_t length);

/* Whether it is open, and nothing has come. */
bool stream_is_quiet(Stream *stream);

/* Copies from @server to @client, and the other way if it @has_input, until the server has ended or
 * the client has closed both halves. They are Unix sockets, without TLS. */
void stream_splice(Stream *server, Stream *client, bool has_input);

/* Ends its sending half, and drops what still comes for a while. Closing on unread bytes would
 * reset the connection, and lose the last reply. */
void stream_linger(Stream *stream);
