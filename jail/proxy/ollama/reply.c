#include "jail/proxy/ollama/reply.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>

#include "jail/sys/channel.h"

enum {
    STATUS_FORBIDDEN = 403,
    STATUS_FAILED_DEPENDENCY = 424
};

const char *
reply_method_of(struct evhttp_request *request)
{
    static const char *const names[] = {"GET",     "POST",  "HEAD",    "PUT",  "DELETE",
                                        "OPTIONS", "TRACE", "CONNECT", "PATCH"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (evhttp_request_get_command(request) == 1U << i)
            return names[i];
    return "?";
}

const char *
reply_path_of(struct evhttp_request *request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    return path != NULL ? path : "";
}

void
reply_json(struct evhttp_request *request, int status, const char *text)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "application/json");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
    evhttp_send_reply(request, status, NULL, NULL);
}

static void
reply_error(struct evhttp_request *request, int status, const char *kind, const char *message)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    json_auto_t *body =
        json_pack("{ss s{ss ss}}", "type", "error", "error", "type", kind, "message", valid);
    g_autofree char *text = json_dumps(body, JSON_COMPACT);
    reply_json(request, status, text);
}

void
reply_blocked(struct evhttp_request *request, const Service *service, const char *why)
{
    Packet packet = packet_make(PACKET_DENIED, service->port);
    g_snprintf(packet.reason, sizeof packet.reason, "%s %.60s to %s: %s", reply_method_of(request),
               reply_path_of(request), rules_text(service->rules, "title"), why);
    channel_send(service->gate, &packet, true);

    g_autofree char *message = g_strdup_printf("[slop] BLOCKED: %s. Tell the user.", packet.reason);
    reply_error(request, STATUS_FORBIDDEN, "permission_error", message);
}

/* Without the port, in which pi would find a status such as 500 that it waits and retries for. */
void
reply_down(struct evhttp_request *request, const Service *service, const char *how)
{
    g_autofree char *message =
        g_strdup_printf("[slop] %s %s. %s", rules_text(service->rules, "title"), how,
                        rules_text(service->rules, "advice"));
    reply_error(request, STATUS_FAILED_DEPENDENCY, "endpoint_down", message);
}

static void
on_last_bytes(struct bufferevent *stream, void *client)
{
    evhttp_connection_free(client);
}

static void
on_failure(struct bufferevent *stream, short events, void *client)
{
    evhttp_connection_free(client);
}

void
reply_break_off(struct evhttp_request *request)
{
    struct evhttp_connection *client = evhttp_request_get_connection(request);
    struct bufferevent *stream = evhttp_connection_get_bufferevent(client);
    if (evbuffer_get_length(bufferevent_get_output(stream)) == 0)
        evhttp_connection_free(client);
    else
        bufferevent_setcb(stream, NULL, on_last_bytes, on_failure, client);
}
