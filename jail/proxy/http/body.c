#include "jail/proxy/http/body.h"

#include <string.h>

#define SIZE_DIGITS_MAX 15

static bool
is_empty_line(const char *line, size_t length)
{
    return line != NULL && length == 2 && line[0] == '\r';
}

static bool
skip_trailers(Stream *stream)
{
    size_t length = 0;
    for (unsigned count = 0; count <= HEAD_FIELDS_MAX; count++) {
        const char *line = stream_take_line(stream, &length);
        if (line == NULL || is_empty_line(line, length))
            return line != NULL;
    }
    return false;
}

/* Returns whether there is another chunk. */
static bool
begin_chunk(Body *body, Stream *stream)
{
    size_t length = 0;
    const char *line = body->is_in_chunk ? stream_take_line(stream, &length) : NULL;
    if ((body->is_in_chunk && !is_empty_line(line, length)) ||
        (line = stream_take_line(stream, &length)) == NULL)
        return false;

    size_t digits = 0;
    for (; digits < SIZE_DIGITS_MAX && g_ascii_isxdigit(line[digits]); digits++)
        body->left = body->left << 4 | (unsigned)g_ascii_xdigit_value(line[digits]);
    if (digits == 0 || line[length - 2] != '\r' || (digits != length - 2 && line[digits] != ';'))
        return false;

    body->is_in_chunk = true;
    body->is_whole = body->left == 0 && skip_trailers(stream);
    return body->left > 0;
}

const char *
body_take(Body *body, Stream *stream, size_t *length)
{
    if (body->framing == FRAMING_OPEN) {
        *length = SIZE_MAX;
        const char *piece = stream_take(stream, length);
        body->is_whole = piece == NULL && stream->state == STREAM_ENDED;
        return piece;
    }

    body->is_whole = body->framing == FRAMING_LENGTH && body->left == 0;
    if (body->is_whole || (body->left == 0 && !begin_chunk(body, stream)))
        return NULL;
    *length = (size_t)MIN(body->left, STREAM_BUFFER_SIZE);
    const char *piece = stream_take(stream, length);
    body->left -= piece != NULL ? *length : 0;
    return piece;
}

bool
body_write(Stream *stream, Framing framing, const char *bytes, size_t length)
{
    if (framing != FRAMING_CHUNKED || length == 0)
        return stream_write(stream, bytes, length);

    g_autoptr(GString) chunk = g_string_sized_new(length + SIZE_DIGITS_MAX);
    g_string_printf(chunk, "%zx\r\n", length);
    g_string_append(g_string_append_len(chunk, bytes, (gssize)length), "\r\n");
    return stream_write(stream, chunk->str, chunk->len);
}

bool
body_write_end(Stream *stream, Framing framing)
{
    return framing != FRAMING_CHUNKED || stream_write(stream, "0\r\n\r\n", strlen("0\r\n\r\n"));
}

void
body_announce(GString *head, Framing framing, const Body *body)
{
    if (framing == FRAMING_CHUNKED)
        g_string_append(head, "Transfer-Encoding: chunked\r\n");
    else if (framing == FRAMING_LENGTH)
        g_string_append_printf(head, "Content-Length: %" G_GUINT64_FORMAT "\r\n", body->left);
}
