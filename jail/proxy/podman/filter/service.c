#include "jail/proxy/podman/filter/service.h"

#include "jail/policy/conf-keys.h"
#include "jail/proxy/http/writer.h"
#include "jail/proxy/podman/filter/supervisor.h"

#define BUFFER_SIZE (64 << 10)
#define REPLY_MAX (16 << 20)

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

static bool
fail_unanswered(GError **error)
{
    g_set_error(error, FILTER_ERROR, STATUS_NO_ANSWER,
                "Podman gave no whole answer within %d seconds", PODMAN_SECONDS);
    return false;
}

/* Returns the connection, or NULL. */
static Stream *
send_call(const ApiCall *call, GError **error)
{
    int fd = supervisor_dial(error);
    if (fd < 0)
        return NULL;
    Stream *server = stream_new(fd, BUFFER_SIZE, STREAM_SECONDS_MAX);
    stream_allow(server, PODMAN_SECONDS);

    g_autoptr(GString) target = g_string_new(call->path);
    append_query(target, call->query);
    g_autofree char *text = json_dumps(call->body, JSON_COMPACT);
    g_autoptr(GString) body = g_string_new(text);
    GString *head = http_begin_request(call->method, target->str, NULL, "d");
    http_send_request(server, g_string_append(head, call->upgrades ? UPGRADE : ""), body);
    return server;
}

/* A container's limits may be 2^64 - 1, which jansson can only take for a real number. */
static json_t *
parse(const char *body)
{
    json_t *json = json_loads(body, JSON_ALLOW_NUL, NULL);
    return json != NULL ? json : json_loads(body, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

json_t *
service_ask(const ApiCall *call, GError **error)
{
    g_autoptr(Stream) server = send_call(call, error);
    if (server == NULL)
        return NULL;

    g_autoptr(HttpMessage) reply = http_read_reply(server, call->method, NULL);
    g_autoptr(GString) body = reply != NULL ? http_read_body(reply, REPLY_MAX) : NULL;
    json_auto_t *json = body != NULL ? parse(body->str) : NULL;
    if (json != NULL && reply->status < 300)
        return g_steal_pointer(&json);

    const char *message = json_string_value(json_object_get(json, "message"));
    if (json != NULL && message != NULL)
        g_set_error_literal(error, PODMAN_ERROR, (int)reply->status, message);
    else
        fail_unanswered(error);
    return NULL;
}

json_t *
service_inspect(const char *kind, const char *name, GError **error)
{
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *path = g_strdup_printf(SERVICE_API "/%s/%s/json", kind, escaped);
    return service_ask(&(ApiCall){"GET", path}, error);
}

/* Passes the head of the reply on. Returns whether Podman has taken the connection for a
 * container's streams: until then, it would read the client's bytes as a request. */
static bool
is_input_taken(Stream *server, Stream *client)
{
    size_t length = 0;
    const char *head = stream_take_head(server, &length);
    g_autoptr(HttpMessage) reply = http_parse_reply(head, length);
    return head != NULL && stream_write(client, head, length) && reply != NULL &&
           (reply->status == 101 || reply->status == 200);
}

/* A container may be silent for as long as it likes. The client's leaving ends this, and so does
 * the end of the launch. */
bool
service_relay(const ApiCall *call, Stream *client, GError **error)
{
    g_autoptr(Stream) server = send_call(call, error);
    if (server == NULL)
        return false;
    if (server->state == STREAM_STALLED)
        return fail_unanswered(error);

    server->deadline = client->deadline = G_MAXINT64;
    server->client = (struct pollfd){client->fd, POLLHUP};
    stream_splice(server, client, call->has_input && is_input_taken(server, client));
    return true;
}
