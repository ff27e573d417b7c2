#include "jail/net/inner/hello.h"

#include <glib.h>
#include <string.h>

/* From RFC 8446 and RFC 6066. */
#define RECORD_HEADER_SIZE 5
#define RECORD_FIRST_TYPE 20
#define RECORD_HANDSHAKE 22
#define RECORD_LAST_TYPE 24
#define MESSAGE_HEADER_SIZE 4
#define MESSAGE_CLIENT_HELLO 1
#define VERSION_AND_RANDOM_SIZE 34
#define EXTENSION_SERVER_NAME 0

/* Bytes that are still to be read. Once too much was asked of them, they stay broken. */
typedef struct {
    const uint8_t *at;
    size_t left;
    bool broken;
} Span;

static Span
take(Span *span, size_t size)
{
    span->broken |= size > span->left;
    if (span->broken) {
        span->left = 0;
        return (Span){.broken = true};
    }
    Span part = {span->at, size};
    span->at += size;
    span->left -= size;
    return part;
}

static size_t
take_number(Span *span, size_t width)
{
    Span digits = take(span, width);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | digits.at[i];
    return number;
}

static Span
take_vector(Span *span, size_t width)
{
    return take(span, take_number(span, width));
}

static Hello
read_name(Span extension, char name[HELLO_NAME_SIZE])
{
    Span list = take_vector(&extension, 2);
    size_t type = take_number(&list, 1);
    Span text = take_vector(&list, 2);
    if (text.broken || type != 0 || extension.left > 0 || list.left > 0 || text.left == 0 ||
        text.left >= HELLO_NAME_SIZE || memchr(text.at, '\0', text.left) != NULL)
        return HELLO_MALFORMED;

    size_t length = text.left - (text.at[text.left - 1] == '.');
    for (size_t i = 0; i < length; i++)
        name[i] = g_ascii_tolower((char)text.at[i]);
    name[length] = '\0';
    return HELLO_NAMED;
}

static Hello
read_body(Span body, char name[HELLO_NAME_SIZE])
{
    take(&body, VERSION_AND_RANDOM_SIZE);
    take_vector(&body, 1); /* the session */
    take_vector(&body, 2); /* ciphers */
    take_vector(&body, 1); /* compression */
    Span extensions = body.left > 0 ? take_vector(&body, 2) : body;

    Hello result = HELLO_NONE;
    while (extensions.left > 0 && result != HELLO_MALFORMED) {
        size_t type = take_number(&extensions, 2);
        Span extension = take_vector(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME)
            result = result == HELLO_NONE ? read_name(extension, name) : HELLO_MALFORMED;
    }
    return extensions.broken || body.left > 0 ? HELLO_MALFORMED : result;
}

/* A message may be cut into records at any byte. */
static Hello
read_records(Span records, char name[HELLO_NAME_SIZE])
{
    uint8_t joined[HELLO_SIZE_MAX];
    for (size_t used = 0;;) {
        size_t type = take_number(&records, 1);
        take(&records, 2);
        Span fragment = take_vector(&records, 2);
        if (fragment.broken)
            return HELLO_PARTIAL;
        if (type != RECORD_HANDSHAKE || fragment.left == 0)
            return HELLO_MALFORMED;
        memcpy(joined + used, fragment.at, fragment.left);
        used += fragment.left;

        Span message = {joined, used};
        if (take_number(&message, 1) != MESSAGE_CLIENT_HELLO)
            return HELLO_MALFORMED;
        Span body = take_vector(&message, MESSAGE_HEADER_SIZE - 1);
        if (!body.broken)
            return read_body(body, name);
    }
}

/* Elsewhere, a binary protocol's first bytes may be a length that looks like a record's type. */
static bool
may_be_tls(const uint8_t *bytes, size_t length, bool expected)
{
    if (expected)
        return bytes[0] >= RECORD_FIRST_TYPE && bytes[0] <= RECORD_LAST_TYPE;
    return bytes[0] == RECORD_HANDSHAKE && (length < 2 || bytes[1] == 3) &&
           (length <= RECORD_HEADER_SIZE || bytes[RECORD_HEADER_SIZE] == MESSAGE_CLIENT_HELLO);
}

Hello
hello_read(const uint8_t *bytes, size_t length, bool expected, char name[HELLO_NAME_SIZE])
{
    if (length > 0 && !may_be_tls(bytes, length, expected))
        return HELLO_NONE;

    Hello result = read_records((Span){bytes, MIN(length, HELLO_SIZE_MAX)}, name);
    return result == HELLO_PARTIAL && length >= HELLO_SIZE_MAX ? HELLO_MALFORMED : result;
}
