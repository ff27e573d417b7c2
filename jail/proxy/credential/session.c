#include "jail/proxy/credential/session.h"

#include <string.h>

#include "jail/policy/conf-keys.h"
#include "jail/proxy/credential/provider.h"
#include "jail/proxy/credential/request.h"
#include "jail/proxy/credential/scrub.h"
#include "jail/sys/channel.h"

#define CLIENT_SECONDS 600 /* between requests, and in the middle of one */
#define INTERIM_REPLIES_MAX 10
#define CONTINUE "HTTP/1.1 100 Continue\r\n\r\n"

typedef struct {
    const Seal *seal;
    Stream *client;
    Stream *provider; /* kept between requests; or NULL */
} Session;

static const char *
host_of(const Session *session)
{
    return json_string_value(json_object_get(session->seal->rules, "host"));
}

/* For the log, and for the user when the launch ends. */
static void
tell_gate(const Session *session, const char *reason)
{
    Packet packet = packet_make(
        PACKET_DENIED, (int)json_integer_value(json_object_get(session->seal->rules, "hostPort")));
    g_strlcpy(packet.text, host_of(session), sizeof packet.text);
    g_strlcpy(packet.reason, reason, sizeof packet.reason);
    channel_send(RELAY_CHANNEL_FD, &packet, true);
}

/* In the shape that the providers' clients show. This and the next two return false: the
 * connection is not used again. */
static bool
answer(Session *session, int status, const char *message)
{
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    json_auto_t *error = json_pack("{ss s{ss si ss}}", "type", "error", "error", "type",
                                   status < 500 ? "permission_error" : "api_error", "code", status,
                                   "message", valid);
    g_autofree char *body = json_dumps(error, JSON_COMPACT);
    g_autofree char *reply =
        g_strdup_printf("HTTP/1.1 %d Not Relayed\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\nConnection: close\r\n\r\n%s",
                        status, strlen(body), body);
    stream_write(session->client, reply, strlen(reply));
    return false;
}

/* Its query is not repeated: it may hold a key. Clients send HEAD only to warm a connection up. */
static bool
refuse(Session *session, const Head *request, Refusal refusal)
{
    const char *target = request != NULL ? request->words[1] : "request";
    g_autofree char *reason =
        g_strdup_printf("%.10s %.*s: %s", request != NULL ? request->words[0] : "a",
                        (int)MIN(strcspn(target, "?"), 80), target, refusal.why);
    g_autofree char *message = g_strdup_printf("[slop] BLOCKED: %s. Tell the user.", reason);
    if (request == NULL || !g_str_equal(request->words[0], "HEAD"))
        tell_gate(session, reason);
    return answer(session, refusal.status, message);
}

static bool
fail(Session *session, int status, const char *why)
{
    if (status == 0)
        return false;
    g_autofree char *message =
        g_strdup_printf("[slop] The request to %s failed: %s.", host_of(session), why);
    tell_gate(session, why);
    return answer(session, status, message);
}

static char *
describe_trouble(const Stream *provider)
{
    if (provider->state == STREAM_STALLED)
        return g_strdup_printf("it was silent for %u seconds, the limit in network.providerSeconds",
                               provider->seconds);
    return g_strdup(provider->state == STREAM_OPEN || provider->state == STREAM_FULL
                        ? "its reply is malformed"
                        : "it broke the connection off");
}

static bool
fail_by_provider(Session *session)
{
    StreamState state = session->provider->state;
    g_autofree char *why = describe_trouble(session->provider);
    return fail(session, state == STREAM_CANCELLED ? 0 : state == STREAM_STALLED ? 504 : 502, why);
}

static bool
connect_to_provider(Session *session)
{
    if (session->provider != NULL && stream_is_quiet(session->provider))
        return true;
    g_clear_pointer(&session->provider, stream_free);

    int status = 0;
    g_autofree char *why = NULL;
    session->provider = provider_connect(session->seal->rules, session->client->fd, &status, &why);
    return session->provider != NULL || fail(session, status, why);
}

/* Returns whether a reply is to be read. The provider may give one before it has the whole body. */
static bool
send_request(Session *session, const Head *request, Body *body, bool *is_whole)
{
    g_autoptr(Secret) head =
        request_rewrite(session->seal->rules, request, body, session->seal->key);
    bool is_taken = stream_write(session->provider, head->bytes, head->length);
    if (is_taken && head_get(request, "Expect") != NULL &&
        !stream_write(session->client, CONTINUE, strlen(CONTINUE)))
        return false;

    size_t length = 0;
    guint64 total = 0;
    for (const char *piece;
         is_taken && (piece = body_take(body, session->client, &length)) != NULL;) {
        if ((total += length) > REQUEST_BODY_MAX)
            return refuse(session, request, REFUSAL_TOO_LARGE);
        is_taken = body_write(session->provider, body->framing, piece, length);
    }
    if (is_taken && !body->is_whole)
        return session->client->state == STREAM_OPEN &&
               refuse(session, request, (Refusal){400, "its chunks are malformed"});

    *is_whole = is_taken && body_write_end(session->provider, body->framing);
    StreamState state = session->provider->state;
    return (state != STREAM_STALLED && state != STREAM_CANCELLED) || fail_by_provider(session);
}

/* The provider's final head, scrubbed; or NULL. */
static Head *
read_reply(Session *session, guint64 *status)
{
    for (int count = 0; count < INTERIM_REPLIES_MAX; count++) {
        size_t length = 0;
        const char *bytes = stream_take_head(session->provider, &length);
        g_autoptr(GString) text = g_string_new_len(bytes, bytes != NULL ? (gssize)length : 0);
        scrub(session->seal->spellings, text);
        g_autoptr(Head) head = head_parse(text->str, text->len);
        if (head == NULL || !g_str_has_prefix(head->words[0], "HTTP/1.") ||
            !g_ascii_string_to_unsigned(head->words[1], 10, 100, 599, status, NULL))
            return NULL;
        if (*status >= 200)
            return g_steal_pointer(&head);
    }
    return NULL;
}

/* A body that is cut is passed on as cut, so that the client does not take it for whole. */
static bool
pass_body(Session *session, Body *body, Framing framing)
{
    g_autoptr(GString) unsent = g_string_new(NULL);
    size_t length = 0;
    for (const char *piece; (piece = body_take(body, session->provider, &length)) != NULL;) {
        size_t clear =
            scrub(session->seal->spellings, g_string_append_len(unsent, piece, (gssize)length));
        if (!body_write(session->client, framing, unsent->str, clear))
            return false;
        g_string_erase(unsent, 0, (gssize)clear);
    }
    if (body->is_whole)
        return body_write(session->client, framing, unsent->str, unsent->len) &&
               body_write_end(session->client, framing);

    g_autofree char *why = describe_trouble(session->provider);
    if (session->provider->state != STREAM_CANCELLED)
        tell_gate(session, why);
    return false;
}

static bool
is_readable(const Head *reply)
{
    const char *coding = head_get(reply, "Content-Encoding");
    return coding == NULL || (g_ascii_strcasecmp(coding, "identity") == 0 &&
                              head_count(reply, "Content-Encoding") == 1);
}

static bool
pass_reply(Session *session, const Head *request, bool goes_on)
{
    guint64 status = 0;
    Body body = {0};
    g_autoptr(Head) reply = read_reply(session, &status);
    if (reply == NULL || !head_find_framing(reply, &body.framing, &body.left))
        return fail_by_provider(session);
    if (!is_readable(reply))
        return fail(session, 502, "its reply is compressed, and so cannot be checked for the key");
    if (status == 204 || status == 304)
        body = (Body){FRAMING_LENGTH};

    bool is_current = g_str_equal(request->words[2], "HTTP/1.1");
    Framing framing = body.framing == FRAMING_LENGTH ? FRAMING_LENGTH
                      : is_current                   ? FRAMING_CHUNKED
                                                     : FRAMING_OPEN;
    goes_on &= is_current && !head_connection_has(request, "close");

    g_autoptr(GString) head = g_string_new(NULL);
    g_string_printf(head, "HTTP/1.1 %u %s\r\n", (unsigned)status, reply->words[2]);
    for (const HeadField *field = reply->fields; field < reply->fields + reply->count; field++)
        if (!head_is_hop(reply, field->name))
            g_string_append_printf(head, "%s: %s\r\n", field->name, field->value);
    body_announce(head, framing, &body);
    g_string_append(head, goes_on ? "\r\n" : "Connection: close\r\n\r\n");
    if (!stream_write(session->client, head->str, head->len) || !pass_body(session, &body, framing))
        return false;

    if (head_connection_has(reply, "close") || !g_str_equal(reply->words[0], "HTTP/1.1"))
        g_clear_pointer(&session->provider, stream_free);
    return goes_on;
}

/* Returns whether another may follow. */
static bool
serve_request(Session *session)
{
    size_t length = 0;
    const char *bytes = stream_take_head(session->client, &length);
    if (bytes == NULL)
        return session->client->state == STREAM_FULL &&
               refuse(session, NULL, (Refusal){431, "its head is larger than 32 KiB"});
    g_autoptr(Head) request = head_parse(bytes, length);
    if (request == NULL)
        return refuse(session, NULL, (Refusal){400, "it is malformed or ambiguous"});

    Body body;
    Refusal refusal = request_check(session->seal->rules, request, &body);
    if (refusal.status != 0)
        return refuse(session, request, refusal);

    bool is_whole = false;
    return connect_to_provider(session) && send_request(session, request, &body, &is_whole) &&
           pass_reply(session, request, is_whole);
}

void
session_serve(const Seal *seal, int client)
{
    Session session = {seal, stream_new(client, -1, CLIENT_SECONDS)};
    while (serve_request(&session)) {
    }
    g_clear_pointer(&session.provider, stream_free); /* which cancels its work */
    stream_linger(session.client);
    stream_free(session.client);
}
