/* One end of a connection, plain or TLS, for a thread that may wait. Every wait has a limit. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#define STREAM_BUFFER_SIZE (32 << 10) /* and so the limit for a head */

typedef enum {
    STREAM_OPEN,
    STREAM_ENDED,
    STREAM_FAILED,
    STREAM_STALLED,
    STREAM_FULL,      /* what was to be read in one piece is larger than the buffer */
    STREAM_CANCELLED, /* the client has gone */
} StreamState;

typedef struct {
    int fd;     /* it does not block */
    SSL *tls;   /* or NULL */
    int client; /* the socket of whoever waits for this one; or -1 */
    unsigned seconds;
    StreamState state;
    size_t start, end; /* of what was received and not taken */
    char buffer[STREAM_BUFFER_SIZE];
} Stream;

/* Takes @fd. */
Stream *stream_new(int fd, int client, unsigned seconds);
void stream_free(Stream *stream);

/* Makes it a client of @host, with @stream's tls. */
bool stream_shake_hands(Stream *stream);

/* Each of these returns what it took, which lasts until the next call, and sets @length; or returns
 * NULL and sets the state. The first takes from 1 to @length bytes, the second a line, and the
 * third lines up to an empty one. */
const char *stream_take(Stream *stream, size_t *length);
const char *stream_take_line(Stream *stream, size_t *length);
const char *stream_take_head(Stream *stream, size_t *length);

/* With TLS, this also gives up if the server answers instead of reading on. */
bool stream_write(Stream *stream, const void *bytes, size_t length);

/* Whether it is open, and nothing has come. */
bool stream_is_quiet(Stream *stream);

/* Ends its sending half, and drops what still comes for a while. Closing on unread bytes would
 * reset the connection, and lose the last reply. */
void stream_linger(Stream *stream);
