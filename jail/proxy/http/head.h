/* The head of an HTTP/1 message. Only what RFC 9112 lets a sender write is taken: whatever two
 * parsers might read differently is refused. libevent is not used here since it holds a request
 * whole in memory, and takes what it can of a doubtful one. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define HEAD_FIELDS_MAX 200

typedef struct {
    const char *name;
    const char *value;
} HeadField;

typedef struct {
    char *text;           /* what the rest points into */
    const char *words[3]; /* method, target and version; or version, status and reason */
    HeadField fields[HEAD_FIELDS_MAX];
    unsigned count;
} Head;

typedef enum {
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_OPEN, /* the head does not say */
} Framing;

/* @text ends with the empty line. Returns NULL if it is malformed. */
Head *head_parse(const char *text, size_t length);
void head_free(Head *head);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Head, head_free)

/* The value of the first field called @name, or NULL; and how many there are. */
const char *head_get(const Head *head, const char *name);
unsigned head_count(const Head *head, const char *name);

/* Whether @word is in the list that a Connection field holds. */
bool head_connection_has(const Head *head, const char *word);

/* Whether a field of this @name is about one connection or one framing, and is not passed on. */
bool head_is_hop(const Head *head, const char *name);

/* How its body is framed. Returns false if that is in any doubt. */
bool head_find_framing(const Head *head, Framing *framing, guint64 *length);
