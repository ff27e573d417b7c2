#include "jail/proxy/credential/serve.h"

#include "jail/proxy/credential/provider.h"
#include "jail/proxy/credential/scrub.h"

#define HEAD_MAX (32 << 10)
#define BODY_MAX (128 << 20)
#define CLIENT_SECONDS 600
#define CONNECTIONS_MAX 128

/* Sets the refusal of @request, unless its client has left. Returns false. */
static bool
fail_by_provider(HttpMessage *request, const Stream *provider)
{
    if (provider->state == STREAM_STALLED)
        return http_refuse(request, 504,
                           "it was silent for %u seconds, the limit in network.providerSeconds",
                           provider->seconds);
    bool is_malformed = provider->state == STREAM_OPEN || provider->state == STREAM_FULL;
    return provider->state != STREAM_CANCELLED &&
           http_refuse(request, 502, "%s",
                       is_malformed ? "its reply is malformed" : "it broke the connection off");
}

/* Returns whether a reply is to be read. The provider may give one before it has the whole body. */
static bool
send_request(const SealedKey *sealed, HttpMessage *request, Stream *provider)
{
    g_autoptr(Secret) head = credential_rewrite(sealed, request);
    bool is_taken = stream_write(provider, head->bytes, head->length);
    size_t length = 0;
    for (const char *piece; is_taken && (piece = http_take_body(request, &length)) != NULL;)
        is_taken = http_write_piece(provider, request->framing, piece, length);
    if (is_taken && !request->is_whole)
        return false;

    request->keeps_alive &= is_taken && http_write_end(provider, request->framing);
    StreamState state = provider->state;
    return (state != STREAM_STALLED && state != STREAM_CANCELLED) ||
           fail_by_provider(request, provider);
}

static bool
is_readable(const HttpMessage *reply)
{
    const char *coding = http_get(reply, "Content-Encoding");
    return coding == NULL || (g_ascii_strcasecmp(coding, "identity") == 0 &&
                              http_count(reply, "Content-Encoding") == 1);
}

/* Returns whether the connection to the provider can be used again. */
static bool
pass_reply(const SealedKey *sealed, HttpMessage *request, Stream *provider)
{
    HttpScrubber scrubber = {scrub, sealed->spellings};
    g_autoptr(HttpMessage) reply = http_read_reply(provider, request->method, &scrubber);
    if (reply == NULL)
        return fail_by_provider(request, provider);
    if (!is_readable(reply))
        return http_refuse(request, 502,
                           "its reply is compressed, and so cannot be checked for the key");

    http_pass_reply(request, reply, NULL, &scrubber);
    if (!reply->is_whole && request->stream->state == STREAM_OPEN)
        fail_by_provider(request, provider);
    return reply->is_whole && reply->keeps_alive;
}

/* The connection is not used again. Clients send HEAD only to warm one up, so that is not logged.
 */
static void
answer_refusal(const SealedKey *sealed, HttpMessage *request)
{
    int status = request->refusal;
    bool has_failed = status >= 500 || status == STATUS_UNTRUSTED;
    g_autofree char *named = relay_name_request(request, 80);
    g_autofree char *reason = g_strdup_printf("%s: %s", named, request->why);
    if (has_failed || !g_str_equal(request->method, "HEAD"))
        relay_report(sealed->host, sealed->host_port, has_failed ? request->why : reason);

    g_autofree char *message = has_failed ? g_strdup_printf("[slop] The request to %s failed: %s.",
                                                            sealed->host, request->why)
                                          : g_strdup_printf(RELAY_BLOCKED, reason);
    json_t *error = json_pack("{ss si}", "type", status < 500 ? "permission_error" : "api_error",
                              "code", status);
    request->keeps_alive = false;
    relay_answer_error(request, error, message);
}

static void
serve(void *sealed, HttpMessage *request, Stream **provider)
{
    if (request->refusal == 0 && credential_check(sealed, request)) {
        if (*provider != NULL && !stream_is_quiet(*provider))
            g_clear_pointer(provider, stream_free);
        if (*provider == NULL)
            *provider = provider_connect(sealed, request);
        if (*provider == NULL || !send_request(sealed, request, *provider) ||
            !pass_reply(sealed, request, *provider))
            g_clear_pointer(provider, stream_free);
    }
    if (request->refusal != 0)
        answer_refusal(sealed, request);
}

const RelayService credential_service = {
    .head_max = HEAD_MAX,
    .body_max = BODY_MAX,
    .seconds = CLIENT_SECONDS,
    .connections_max = CONNECTIONS_MAX,
    .serve = serve,
};
