/* The body of an HTTP/1 message, piece by piece. It is framed anew on its way out, so chunk sizes,
 * extensions and trailers do not pass. */
#pragma once

#include "jail/proxy/http/head.h"
#include "jail/proxy/http/stream.h"

typedef struct {
    Framing framing;
    guint64 left; /* of the body, or of its chunk */
    bool is_in_chunk;
    bool is_whole;
} Body;

/* As stream_take. After NULL the body is whole, or the stream's state says why not; if that is
 * STREAM_OPEN, the framing is malformed. */
const char *body_take(Body *body, Stream *stream, size_t *length);

bool body_write(Stream *stream, Framing framing, const char *bytes, size_t length);
bool body_write_end(Stream *stream, Framing framing);

/* Appends the field that announces @body, which is still unread. */
void body_announce(GString *head, Framing framing, const Body *body);
