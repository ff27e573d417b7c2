#include "jail/proxy/ollama/exchange.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <string.h>

#include "jail/proxy/ollama/reply.h"

/* The catalog is asked for first. A server gives it at once even while it is busy, so this also
 * tells a dead tunnel from a slow model. */
#define CATALOG_SECONDS 5
#define CATALOG_FRESH_SECONDS 2
#define LIST_SIZE_MAX (8 << 20)

#define UNSENT_MAX (1 << 20) /* then the server waits for the Jail */

/* A client that has only closed its sending half looks like one that has left. */
static const struct timeval hang_up_grace = {.tv_usec = 500000};

typedef struct {
    Service *service;
    const json_t *route;
    char *name; /* what the request is about, or NULL */

    struct evhttp_request *request;
    struct evhttp_connection *client;
    struct event *hang_up;
    struct evhttp_connection *server; /* or NULL */
    bool is_streaming;
} Exchange;

static unsigned exchange_count;

static void
free_connection(evutil_socket_t fd, short events, void *connection)
{
    evhttp_connection_free(connection);
}

/* libevent goes on using a connection after the callback for its last reply. */
static void
release_server(Exchange *exchange)
{
    event_base_once(exchange->service->base, -1, EV_TIMEOUT, free_connection,
                    g_steal_pointer(&exchange->server), NULL);
}

/* Returns the request, which is still to be answered. Closing the connection to the server is what
 * cancels its work. */
static struct evhttp_request *
exchange_end(Exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    evhttp_connection_set_closecb(exchange->client, NULL, NULL);
    event_free(exchange->hang_up);
    g_clear_pointer(&exchange->server, evhttp_connection_free);
    g_free(exchange->name);
    g_free(exchange);
    exchange_count--;
    return request;
}

static void
on_client_closed(struct evhttp_connection *client, void *exchange)
{
    struct evhttp_request *request = exchange_end(exchange);
    if (evhttp_request_get_connection(request) == NULL)
        evhttp_request_free(request); /* otherwise it goes with the connection */
}

static void
on_gone(evutil_socket_t fd, short events, void *exchange)
{
    evhttp_connection_free(((Exchange *)exchange)->client);
}

/* If the next request is waiting there instead, a client that leaves is noticed on writing. */
static void
on_readable(evutil_socket_t fd, short events, void *data)
{
    Exchange *exchange = data;
    ssize_t count = recv(fd, &(char){0}, 1, MSG_PEEK);
    if (count < 0 && errno == EAGAIN) {
        event_add(exchange->hang_up, NULL);
    } else if (count <= 0) {
        evtimer_assign(exchange->hang_up, exchange->service->base, on_gone, exchange);
        evtimer_add(exchange->hang_up, count == 0 ? &hang_up_grace : &(struct timeval){0});
    }
}

static void
end_as_down(Exchange *exchange, const char *how)
{
    const Service *service = exchange->service;
    reply_down(exchange_end(exchange), service, how);
}

static void
ask_server(Exchange *exchange, struct evhttp_request *question, enum evhttp_cmd_type method,
           const char *path, int seconds)
{
    const Service *service = exchange->service;
    g_autofree char *host = g_strdup_printf("127.0.0.1:%u", service->port);
    evhttp_add_header(evhttp_request_get_output_headers(question), "Host", host);
    evhttp_add_header(evhttp_request_get_output_headers(question), "Connection", "close");

    exchange->server = evhttp_connection_base_new(service->base, NULL, "127.0.0.1", service->port);
    evhttp_connection_set_timeout(exchange->server, seconds);
    evhttp_connection_set_max_headers_size(exchange->server, EXCHANGE_HEADERS_MAX);
    if (seconds == CATALOG_SECONDS)
        evhttp_connection_set_max_body_size(exchange->server, LIST_SIZE_MAX);
    evhttp_make_request(exchange->server, question, method,
                        path); /* it calls back on failure too */
}

static int
status_of(struct evhttp_request *answer)
{
    return answer != NULL ? evhttp_request_get_response_code(answer) : 0;
}

static void
on_drained(struct evhttp_connection *client, void *data)
{
    const Exchange *exchange = data;
    bufferevent_enable(evhttp_connection_get_bufferevent(exchange->server), EV_READ);
}

static int
on_headers(struct evhttp_request *answer, void *data)
{
    Exchange *exchange = data;
    static const char *const passed[] = {"Content-Type", "Retry-After"};
    for (size_t i = 0; i < G_N_ELEMENTS(passed); i++) {
        const char *value = evhttp_find_header(evhttp_request_get_input_headers(answer), passed[i]);
        if (value != NULL)
            evhttp_add_header(evhttp_request_get_output_headers(exchange->request), passed[i],
                              value);
    }
    if (status_of(answer) < HTTP_OK)
        return -1;

    /* libevent would tell an HTTP/1.0 client that asks to keep alive that the body is empty. */
    struct evkeyvalq *asked = evhttp_request_get_input_headers(exchange->request);
    const char *connection = evhttp_find_header(asked, "Connection");
    if (connection != NULL && g_ascii_strcasecmp(connection, "close") != 0)
        evhttp_remove_header(asked, "Connection");

    evhttp_send_reply_start(exchange->request, status_of(answer), NULL);
    exchange->is_streaming = true;
    return 0;
}

static void
on_piece(struct evhttp_request *answer, void *data)
{
    Exchange *exchange = data;
    evhttp_send_reply_chunk_with_cb(exchange->request, evhttp_request_get_input_buffer(answer),
                                    on_drained, exchange);
    if (evbuffer_get_length(bufferevent_get_output(
            evhttp_connection_get_bufferevent(exchange->client))) > UNSENT_MAX)
        bufferevent_disable(evhttp_connection_get_bufferevent(exchange->server), EV_READ);
}

static void
on_stream_end(struct evhttp_request *answer, void *data)
{
    Exchange *exchange = data;
    release_server(exchange);
    if (!exchange->is_streaming)
        end_as_down(exchange, "gave no answer");
    else if (status_of(answer) != 0)
        evhttp_send_reply_end(exchange_end(exchange));
    else
        reply_break_off(exchange_end(exchange));
}

static const char *
whole_text(struct evbuffer *buffer)
{
    return evbuffer_get_length(buffer) > 0 ? (const char *)evbuffer_pullup(buffer, -1) : "";
}

static void
on_list(struct evhttp_request *answer, void *data)
{
    Exchange *exchange = data;
    const Service *service = exchange->service;
    release_server(exchange);
    if (status_of(answer) == 0) {
        end_as_down(exchange, "gave no answer");
        return;
    }

    struct evbuffer *body = evhttp_request_get_input_buffer(answer);
    g_autofree char *list = rules_filter_list(service->rules, service->catalog, exchange->route,
                                              whole_text(body), evbuffer_get_length(body));
    if (list != NULL)
        reply_json(exchange_end(exchange), HTTP_OK, list);
    else
        end_as_down(exchange, "gave something other than a list");
}

static void
forward(Exchange *exchange)
{
    bool is_list = rules_text(exchange->route, "list") != NULL;
    struct evhttp_request *question =
        evhttp_request_new(is_list ? on_list : on_stream_end, exchange);
    if (!is_list) {
        evhttp_request_set_header_cb(question, on_headers);
        evhttp_request_set_chunked_cb(question, on_piece);
    }
    if (json_is_true(json_object_get(exchange->route, "named"))) {
        evhttp_add_header(evhttp_request_get_output_headers(question), "Content-Type",
                          "application/json");
        evbuffer_add_buffer(evhttp_request_get_output_buffer(question),
                            evhttp_request_get_input_buffer(exchange->request));
    }

    bool is_prefix = json_is_true(json_object_get(exchange->route, "prefix"));
    g_autofree char *path =
        g_strconcat(rules_text(exchange->route, "path"), is_prefix ? exchange->name : NULL, NULL);
    ask_server(exchange, question, evhttp_request_get_command(exchange->request), path,
               is_list ? CATALOG_SECONDS : EXCHANGE_IDLE_SECONDS);
}

/* The body keeps its bytes, and gets the name as one more member: of two, the last counts. */
static void
replace_placeholder(Exchange *exchange)
{
    const json_t *rules = exchange->service->rules;
    const Catalog *catalog = exchange->service->catalog;
    if (catalog == NULL || catalog->first == NULL ||
        g_strcmp0(exchange->name, rules_text(json_object_get(rules, "placeholder"), "name")) != 0)
        return;

    g_free(exchange->name);
    exchange->name = g_strdup(catalog->first);
    if (!json_is_true(json_object_get(exchange->route, "named")))
        return;

    struct evbuffer *body = evhttp_request_get_input_buffer(exchange->request);
    g_autofree char *text = g_strndup(whole_text(body), evbuffer_get_length(body));
    *strrchr(text, '}') = '\0';
    evbuffer_drain(body, evbuffer_get_length(body));
    evbuffer_add_printf(body, "%s,\"%s\":\"%s\"}", text,
                        json_string_value(json_array_get(json_object_get(rules, "nameKeys"), 0)),
                        catalog->first);
}

static void
check_and_forward(Exchange *exchange)
{
    const Service *service = exchange->service;
    replace_placeholder(exchange);
    g_autofree char *refusal =
        exchange->name != NULL ? rules_refuse_name(service->rules, service->catalog, exchange->name)
                               : NULL;
    if (refusal != NULL)
        reply_blocked(exchange_end(exchange), service, refusal);
    else
        forward(exchange);
}

static void
on_catalog(struct evhttp_request *answer, void *data)
{
    Exchange *exchange = data;
    Service *service = exchange->service;
    release_server(exchange);
    if (status_of(answer) == 0) {
        end_as_down(exchange, "is down");
        return;
    }

    struct evbuffer *body = evhttp_request_get_input_buffer(answer);
    Catalog *catalog = catalog_new(service->rules, whole_text(body), evbuffer_get_length(body));
    if (catalog != NULL) {
        g_clear_pointer(&service->catalog, catalog_free);
        service->catalog = catalog;
        service->catalog_time = g_get_monotonic_time();
    }
    /* A server with no catalog at all has no remote names either. */
    if (catalog != NULL ||
        (status_of(answer) == HTTP_NOTFOUND && json_object_get(service->rules, "names") != NULL))
        check_and_forward(exchange);
    else
        end_as_down(exchange, "does not list what it offers");
}

/* Sets @name to what the request is about, if anything. Returns why it is refused, or NULL. */
static char *
read_request(const Service *service, struct evhttp_request *request, const json_t **route,
             char **name)
{
    const char *path = reply_path_of(request);
    *route = rules_find_route(service->rules, reply_method_of(request), path);
    if (*route == NULL)
        return g_strdup_printf("it is only for %s", rules_text(service->rules, "purpose"));
    if (exchange_count == EXCHANGES_MAX)
        return g_strdup_printf("%d requests are under way already", EXCHANGES_MAX);

    char *refusal = NULL;
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    if (json_is_true(json_object_get(*route, "named")))
        *name =
            rules_read_body(service->rules, whole_text(body), evbuffer_get_length(body), &refusal);
    else if (json_is_true(json_object_get(*route, "prefix")))
        *name = evhttp_uridecode(path + strlen(rules_text(*route, "path")), 0, NULL);
    return *name != NULL ? rules_refuse_name(service->rules, NULL, *name) : refusal;
}

void
exchange_start(struct evhttp_request *request, void *data)
{
    Service *service = data;
    const json_t *route = NULL;
    g_autofree char *name = NULL;
    g_autofree char *refusal = read_request(service, request, &route, &name);
    if (refusal != NULL) {
        reply_blocked(request, service, refusal);
        return;
    }

    Exchange *exchange = g_new(Exchange, 1);
    *exchange = (Exchange){service, route, g_steal_pointer(&name), request,
                           evhttp_request_get_connection(request)};
    exchange_count++;

    /* libevent reads nothing while a reply is owed, and so would not notice a cancellation. */
    evutil_socket_t fd = bufferevent_getfd(evhttp_connection_get_bufferevent(exchange->client));
    exchange->hang_up = event_new(service->base, fd, EV_READ, on_readable, exchange);
    event_add(exchange->hang_up, NULL);
    evhttp_connection_set_closecb(exchange->client, on_client_closed, exchange);

    if (service->catalog != NULL &&
        g_get_monotonic_time() - service->catalog_time < CATALOG_FRESH_SECONDS * G_TIME_SPAN_SECOND)
        check_and_forward(exchange);
    else
        ask_server(exchange, evhttp_request_new(on_catalog, exchange), EVHTTP_REQ_GET,
                   rules_text(json_object_get(service->rules, "catalog"), "path"), CATALOG_SECONDS);
}
