#include "jail/sys/http.h"

#include <string.h>

#define TOKEN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~"
#define INTERIM_REPLIES_MAX 10
#define SIZE_DIGITS_MAX 15
#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

void
http_message_free(HttpMessage *message)
{
    g_free(message->text);
    g_free(message->why);
    g_free(message);
}

bool
http_refuse(HttpMessage *request, int status, const char *format, ...)
{
    if (request->refusal != 0)
        return false;
    va_list arguments;
    va_start(arguments, format);
    request->refusal = status;
    request->why = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return false;
}

const char *
http_get(const HttpMessage *message, const char *name)
{
    for (unsigned i = 0; i < message->count; i++)
        if (g_ascii_strcasecmp(message->fields[i].name, name) == 0)
            return message->fields[i].value;
    return NULL;
}

unsigned
http_count(const HttpMessage *message, const char *name)
{
    unsigned count = 0;
    for (unsigned i = 0; i < message->count; i++)
        count += g_ascii_strcasecmp(message->fields[i].name, name) == 0;
    return count;
}

static bool
connection_has(const HttpMessage *message, const char *word)
{
    const char *list = http_get(message, "Connection");
    g_auto(GStrv) items = g_strsplit(list != NULL ? list : "", ",", -1);
    for (char **item = items; *item != NULL; item++)
        if (g_ascii_strcasecmp(g_strstrip(*item), word) == 0)
            return true;
    return false;
}

bool
http_is_hop(const HttpMessage *message, const char *name)
{
    static const char *const hops[] = {
        "connection",          "content-length",   "keep-alive", "proxy-authenticate",
        "proxy-authorization", "proxy-connection", "te",         "trailer",
        "transfer-encoding",   "upgrade",          NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(hops, lower) || connection_has(message, name);
}

/* Ends the line at @cursor, and moves on to the next. NULL if it has a control character. */
static char *
cut_line(char **cursor)
{
    char *line = *cursor;
    char *end = line;
    while (*end == '\t' || !g_ascii_iscntrl(*end))
        end++;
    if (!g_str_has_prefix(end, "\r\n"))
        return NULL;
    *end = '\0';
    *cursor = end + 2;
    return line;
}

/* Likewise a word that is printable ASCII, and not empty. */
static char *
cut_word(char **cursor)
{
    char *word = strsep(cursor, " ");
    for (const char *letter = word; letter != NULL && *letter != '\0'; letter++)
        if (!g_ascii_isgraph(*letter))
            return NULL;
    return word != NULL && *word != '\0' ? word : NULL;
}

static bool
add_field(HttpMessage *message, char *line)
{
    size_t length = strspn(line, TOKEN_CHARACTERS);
    if (length == 0 || line[length] != ':' || message->count == HTTP_FIELDS_MAX)
        return false;
    line[length] = '\0';
    message->fields[message->count++] = (HttpField){line, g_strstrip(line + length + 1)};
    return true;
}

/* Returns its first line, or NULL if it is malformed. */
static char *
parse_head(HttpMessage *message, const char *text, size_t length)
{
    if (text == NULL)
        return NULL;
    char *cursor = message->text = g_strndup(text, length);
    char *first = cut_line(&cursor);
    char *line = NULL;
    while ((line = cut_line(&cursor)) != NULL && *line != '\0')
        if (!add_field(message, line))
            return NULL;
    return line != NULL && cursor == message->text + length ? first : NULL;
}

static bool
read_version(HttpMessage *message, const char *version)
{
    message->is_current = g_strcmp0(version, "HTTP/1.1") == 0;
    message->keeps_alive = message->is_current && !connection_has(message, "close");
    return message->is_current || g_strcmp0(version, "HTTP/1.0") == 0;
}

/* Returns false if it is in any doubt. */
static bool
read_framing(HttpMessage *message, Framing unsaid)
{
    const char *coding = http_get(message, "Transfer-Encoding");
    const char *size = http_get(message, "Content-Length");
    message->framing = coding != NULL ? FRAMING_CHUNKED : size != NULL ? FRAMING_LENGTH : unsaid;
    return http_count(message, "Transfer-Encoding") + http_count(message, "Content-Length") <= 1 &&
           (coding == NULL || g_ascii_strcasecmp(coding, "chunked") == 0) &&
           (size == NULL ||
            g_ascii_string_to_unsigned(size, 10, 0, G_MAXINT64, &message->left, NULL));
}

static bool
fits(HttpMessage *message, guint64 length)
{
    return length <= message->body_max ||
           http_refuse(message, 413, "its body is larger than %u MiB",
                       (unsigned)(message->body_max >> 20));
}

static bool
read_request_head(HttpMessage *request)
{
    size_t length = 0;
    const char *text = stream_take_head(request->stream, &length);
    request->is_cut = text == NULL && request->stream->state != STREAM_OPEN &&
                      request->stream->state != STREAM_FULL;
    if (request->is_cut)
        return http_refuse(request, 400, "its head is cut short");
    if (request->stream->state == STREAM_FULL)
        return http_refuse(request, 431, "its head is larger than %zu KiB",
                           request->stream->size >> 10);
    char *line = parse_head(request, text, length);
    const char *method = cut_word(&line);
    char *target = cut_word(&line);
    if (method == NULL || target == NULL)
        return http_refuse(request, 400, "it is malformed or ambiguous");

    request->method = method;
    request->path = strsep(&target, "?");
    request->query = target;
    if (!read_version(request, line))
        return http_refuse(request, 400, "it is not HTTP/1");
    if (!read_framing(request, FRAMING_LENGTH) ||
        (!request->is_current && request->framing == FRAMING_CHUNKED))
        return http_refuse(request, 400, "its length is ambiguous");
    request->awaits_continue = request->is_current && http_get(request, "Expect") != NULL;
    return fits(request, request->left);
}

HttpMessage *
http_read_request(Stream *client, guint64 body_max)
{
    HttpMessage *request = g_new(HttpMessage, 1);
    *request = (HttpMessage){client, .method = "", .path = "", .body_max = body_max};
    read_request_head(request);
    return request;
}

HttpMessage *
http_parse_reply(const char *text, size_t length)
{
    g_autoptr(HttpMessage) reply = g_new0(HttpMessage, 1);
    char *line = parse_head(reply, text, length);
    const char *version = cut_word(&line);
    const char *number = cut_word(&line);
    guint64 status = 0;
    if (number == NULL || !g_ascii_string_to_unsigned(number, 10, 100, 599, &status, NULL) ||
        !read_version(reply, version) || !read_framing(reply, FRAMING_OPEN))
        return NULL;

    reply->status = (unsigned)status;
    reply->reason = line != NULL ? line : "";
    reply->body_max = G_MAXUINT64;
    return g_steal_pointer(&reply);
}

HttpMessage *
http_read_reply(Stream *server, const char *method, const HttpScrubber *scrubber)
{
    for (int count = 0; count < INTERIM_REPLIES_MAX; count++) {
        size_t length = 0;
        const char *bytes = stream_take_head(server, &length);
        g_autoptr(GString) text = g_string_new_len(bytes, bytes != NULL ? (gssize)length : 0);
        if (scrubber != NULL)
            scrubber->apply(scrubber->data, text);
        g_autoptr(HttpMessage) reply = http_parse_reply(text->str, text->len);
        if (reply == NULL)
            return NULL;

        reply->stream = server;
        if (reply->status == 204 || reply->status == 304 || g_str_equal(method, "HEAD")) {
            reply->framing = FRAMING_LENGTH;
            reply->left = 0;
        }
        if (reply->status >= 200)
            return g_steal_pointer(&reply);
    }
    return NULL;
}

static bool
is_empty_line(const char *line, size_t length)
{
    return line != NULL && length == 2 && line[0] == '\r';
}

static bool
skip_trailers(Stream *stream)
{
    size_t length = 0;
    for (unsigned count = 0; count <= HTTP_FIELDS_MAX; count++) {
        const char *line = stream_take_line(stream, &length);
        if (line == NULL || is_empty_line(line, length))
            return line != NULL;
    }
    return false;
}

/* Returns whether there is another chunk. */
static bool
begin_chunk(HttpMessage *message)
{
    size_t length = 0;
    const char *line = message->is_in_chunk ? stream_take_line(message->stream, &length) : NULL;
    if ((message->is_in_chunk && !is_empty_line(line, length)) ||
        (line = stream_take_line(message->stream, &length)) == NULL)
        return false;

    size_t digits = 0;
    for (; digits < SIZE_DIGITS_MAX && g_ascii_isxdigit(line[digits]); digits++)
        message->left = message->left << 4 | (unsigned)g_ascii_xdigit_value(line[digits]);
    if (digits == 0 || line[length - 2] != '\r' || (digits != length - 2 && line[digits] != ';'))
        return false;

    message->is_in_chunk = true;
    message->is_whole = message->left == 0 && skip_trailers(message->stream);
    return message->left > 0;
}

static const char *
take_piece(HttpMessage *message, size_t *length)
{
    if (message->framing == FRAMING_OPEN) {
        *length = G_MAXSIZE;
        const char *piece = stream_take(message->stream, length);
        message->is_whole = piece == NULL && message->stream->state == STREAM_ENDED;
        return piece;
    }

    message->is_whole = message->framing == FRAMING_LENGTH && message->left == 0;
    if (message->is_whole || (message->left == 0 && !begin_chunk(message)))
        return NULL;
    *length = (size_t)message->left;
    const char *piece = stream_take(message->stream, length);
    message->left -= piece != NULL ? *length : 0;
    return piece;
}

const char *
http_take_body(HttpMessage *message, size_t *length)
{
    if (message->refusal != 0 ||
        (message->awaits_continue && !stream_write(message->stream, CONTINUE, strlen(CONTINUE))))
        return NULL;
    message->awaits_continue = false;

    const char *piece = take_piece(message, length);
    if (piece == NULL && !message->is_whole && message->stream->state == STREAM_OPEN)
        http_refuse(message, 400, "its chunks are malformed");
    return piece != NULL && fits(message, message->taken += *length) ? piece : NULL;
}

GString *
http_read_body(HttpMessage *message, guint64 body_max)
{
    g_autoptr(GString) body = g_string_new(NULL);
    size_t length = 0;
    message->body_max = body_max;
    for (const char *piece; (piece = http_take_body(message, &length)) != NULL;)
        g_string_append_len(body, piece, (gssize)length);
    return message->is_whole ? g_steal_pointer(&body) : NULL;
}
