#include "jail/proxy/podman/filter/service.h"

#include <string.h>

#include "jail/policy/conf-keys.h"
#include "jail/proxy/podman/filter/filter.h"
#include "jail/proxy/podman/filter/stream.h"
#include "jail/proxy/podman/filter/supervisor.h"

#define PIECE_SIZE 16384

/* Podman looks at the first Connection header only, and its HTTP server at all of them. */
#define UPGRADE "Upgrade: tcp\r\nConnection: Upgrade\r\n"

static void
append_query(GString *text, const json_t *query)
{
    char separator = '?';
    const char *key;
    json_t *values;
    json_object_foreach((json_t *)query, key, values) {
        for (size_t i = 0; i < json_array_size(values); i++) {
            g_string_append_printf(text, "%c%s=", separator, key);
            g_string_append_uri_escaped(text, json_string_value(json_array_get(values, i)), NULL,
                                        FALSE);
            separator = '&';
        }
    }
}

static void
set_no_answer(GError **error)
{
    g_set_error(error, FILTER_ERROR, STATUS_NO_ANSWER,
                "Podman gave no whole answer within %d seconds", PODMAN_SECONDS);
}

/* Returns the connection, or -1. */
static int
send_call(const Call *call, const char *protocol, gint64 deadline, GError **error)
{
    g_autofree char *body =
        call->body != NULL ? json_dumps(call->body, JSON_COMPACT) : g_strdup("");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s %s", call->method, call->path);
    append_query(text, call->query);
    g_string_append_printf(text,
                           " %s\r\nHost: d\r\nContent-Type: application/json\r\n"
                           "Content-Length: %zu\r\n%sConnection: close\r\n\r\n%s",
                           protocol, strlen(body), call->upgrades ? UPGRADE : "", body);

    g_autofd int server = supervisor_dial(error);
    if (server >= 0 && !podman_stream_write(server, text->str, text->len, deadline)) {
        set_no_answer(error);
        return -1;
    }
    return g_steal_fd(&server);
}

static GString *
read_reply(int server, gint64 deadline)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    char piece[PIECE_SIZE];
    gssize count = -1;
    while (reply->len < SERVICE_REPLY_MAX &&
           (count = stream_read(server, piece, sizeof piece, deadline)) > 0)
        g_string_append_len(reply, piece, count);
    return count == 0 ? g_steal_pointer(&reply) : NULL;
}

/* A container's limits may be 2^64 - 1, which jansson can only take for a real number. */
static json_t *
parse(const char *body)
{
    json_t *json = json_loads(body, JSON_ALLOW_NUL, NULL);
    return json != NULL ? json : json_loads(body, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

/* In HTTP/1.0, so that the body is simply all that follows the head. */
json_t *
service_ask(const Call *call, GError **error)
{
    gint64 deadline = stream_deadline(PODMAN_SECONDS);
    g_autofd int server = send_call(call, "HTTP/1.0", deadline, error);
    if (server < 0)
        return NULL;

    g_autoptr(GString) reply = read_reply(server, deadline);
    const char *body = reply != NULL ? strstr(reply->str, "\r\n\r\n") : NULL;
    json_auto_t *json = body != NULL ? parse(body) : NULL;
    int status = json != NULL ? stream_status(reply->str, reply->len) : 0;
    if (status / 100 == STATUS_OK / 100)
        return g_steal_pointer(&json);

    const char *message = json_string_value(json_object_get(json, "message"));
    if (status != 0 && message != NULL)
        g_set_error_literal(error, SERVICE_ERROR, status, message);
    else
        set_no_answer(error);
    return NULL;
}

bool
service_relay(const Call *call, int client, GError **error)
{
    g_autofd int server = send_call(call, "HTTP/1.1", stream_deadline(PODMAN_SECONDS), error);
    if (server >= 0)
        stream_relay(server, client, call->has_input);
    return server >= 0;
}
