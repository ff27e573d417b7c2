#include "jail/proxy/podman/filter/service.h"

#include "jail/policy/conf-keys.h"
#include "jail/proxy/http/writer.h"
#include "jail/proxy/podman/filter/supervisor.h"
#include "jail/sys/conf.h"

#define BUFFER_SIZE (64 << 10)
#define REPLY_MAX (16 << 20)
#define REMOVE_ROUNDS 5
#define REMOVE_PAUSE_MICROSECONDS 100000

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

static bool
has_label(const json_t *holder, const char *launch)
{
    const json_t *label = json_object_get(json_object_get(holder, "Labels"), OWNED_LAUNCH);
    return g_strcmp0(json_string_value(label), launch) == 0;
}

char *
owned_find_container(const char *launch, const char *name, unsigned *slot, GError **error)
{
    json_auto_t *found = service_inspect("containers", name, error);
    if (found == NULL)
        return NULL;

    const char *id = json_string_value(json_object_get(found, "Id"));
    const json_t *config = json_object_get(found, "Config");
    const json_t *number = json_object_get(json_object_get(config, "Labels"), OWNED_SLOT);
    if (slot != NULL)
        *slot = conf_to_number(json_string_value(number));
    if (id != NULL && has_label(config, launch))
        return g_strdup(id);
    (void)filter_refuse(error, "the container %.80s was not made by this launch", name);
    return NULL;
}

char *
owned_find_exec(const char *launch, const char *name, GError **error)
{
    json_auto_t *found = service_inspect("exec", name, error);
    if (found == NULL)
        return NULL;

    const char *container = json_string_value(json_object_get(found, "ContainerID"));
    g_autofree char *own =
        owned_find_container(launch, container != NULL ? container : "", NULL, error);
    return own != NULL ? g_strdup(name) : NULL;
}

void
owned_narrow(const char *launch, json_t *query)
{
    const char *asked = json_string_value(json_array_get(json_object_get(query, "filters"), 0));
    json_auto_t *filters = json_loads(asked != NULL ? asked : "{}", 0, NULL);
    if (json_object_get(filters, "label") == NULL)
        json_object_set_new(filters, "label", json_array());
    json_array_append_new(json_object_get(filters, "label"),
                          json_sprintf(OWNED_LAUNCH "=%s", launch));

    g_autofree char *text = json_dumps(filters, JSON_COMPACT);
    json_object_set_new(query, "filters", json_pack("[s]", text));
}

json_t *
owned_list(const char *launch, json_t *query, GError **error)
{
    json_auto_t *asked = query != NULL ? json_incref(query) : json_pack("{s[s]}", "all", "true");
    owned_narrow(launch, asked);
    json_auto_t *listed =
        service_ask(&(ApiCall){"GET", SERVICE_API "/containers/json", asked}, error);
    if (listed == NULL)
        return NULL;

    /* Nothing rests on how Podman combines the Jail's labels with this one. */
    json_t *own = json_array();
    for (size_t i = 0; i < json_array_size(listed); i++)
        if (has_label(json_array_get(listed, i), launch))
            json_array_append(own, json_array_get(listed, i));
    return own;
}

/* Podman may be removing one by itself just then, so a failure is not yet the end. */
bool
owned_remove_all(const char *launch)
{
    json_auto_t *how = json_pack("{s[s] s[s] s[s] s[s]}", "force", "true", "timeout", "0", "v",
                                 "true", "volumes", "true");
    for (int round = 0; round < REMOVE_ROUNDS; round++) {
        json_auto_t *left = owned_list(launch, NULL, NULL);
        if (left != NULL && json_array_size(left) == 0)
            return true;
        g_usleep((gulong)round * REMOVE_PAUSE_MICROSECONDS);

        for (size_t i = 0; i < json_array_size(left); i++) {
            const char *id = json_string_value(json_object_get(json_array_get(left, i), "Id"));
            g_autofree char *path = g_strconcat(SERVICE_API "/containers/", id, NULL);
            json_decref(service_ask(&(ApiCall){"DELETE", path, how}, NULL));
        }
    }
    return false;
}
