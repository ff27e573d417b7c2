#include "jail/proxy/credential/serve.h"

#include <sodium.h>
#include <string.h>

#include "jail/proxy/credential/renew.h"
#include "jail/proxy/credential/scrub.h"

#define HEAD_MAX (32 << 10)
#define BODY_MAX (128 << 20)
#define CLIENT_SECONDS 600
#define CONNECTIONS_MAX 128

#define STATUS_RENEWED 503 /* after which every client asks again */

#define BEARER "Bearer "
#define HTTPS_PORT 443
#define PLAIN_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-:"

/* Any provider may take a key in one of these. */
static const char *const key_fields[] = {"api-key", "authorization", "x-api-key", "x-goog-api-key",
                                         NULL};

/* Patterns. They would name another identity, payer, host, route or method, or have the reply come
 * in a form in which the key is not seen. */
static const char *const dropped_fields[] = {
    "accept-charset",
    "accept-encoding",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "if-range",
    "range",
    "x-forwarded-*",
    "x-goog-encode-*",
    "x-goog-iam-*",
    "x-host",
    "x-http-method*",
    "x-method-*",
    "x-original-*",
    "x-rewrite-*",
    "x-goog-user-project",
};

/* Others could hold a key, or another method. */
static const char *const query_names[] = {
    "after",          "after_id", "alt",      "api-version", "before_id", "beta",
    "client_version", "limit",    "pageSize", "pageToken",   NULL,
};

/* Some servers take "_" for "-". */
static char *
normal_name(const char *name)
{
    return g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
}

static bool
takes_key_in(const SealedKey *sealed, const char *lower)
{
    size_t i;
    const json_t *name;
    json_array_foreach(sealed->headers, i, name) {
        if (g_str_equal(json_string_value(name), lower))
            return true;
    }
    return false;
}

static bool
is_placeholder(const SealedKey *sealed, const char *value)
{
    if (g_ascii_strncasecmp(value, BEARER, strlen(BEARER)) == 0)
        value += strlen(BEARER);
    return strlen(value) == strlen(sealed->placeholder) &&
           sodium_memcmp(value, sealed->placeholder, strlen(value)) == 0;
}

/* The field where the key goes; NULL if there is none, or if any field holds another credential. */
static const HttpField *
find_key_field(const SealedKey *sealed, const HttpMessage *request)
{
    const HttpField *found = NULL;
    for (const HttpField *field = request->fields; field < request->fields + request->count;
         field++) {
        g_autofree char *lower = normal_name(field->name);
        bool is_taken = takes_key_in(sealed, lower);
        if ((is_taken || g_strv_contains(key_fields, lower)) &&
            !is_placeholder(sealed, field->value))
            return NULL;
        if (is_taken && found == NULL)
            found = field;
    }
    return found;
}

/* Nothing that a server could decode or resolve into another path. Some clients escape the colon in
 * a model's name. */
static bool
is_plain_path(const char *spelled)
{
    g_autoptr(GString) plain = g_string_new(spelled);
    g_string_replace(plain, "%3A", ":", 0);
    const char *path = plain->str;
    return path[0] == '/' && path[strspn(path, PLAIN_CHARACTERS "/@")] == '\0' &&
           strstr(path, "/.") == NULL && strstr(path, "//") == NULL;
}

static bool
is_plain_query(const char *query)
{
    g_auto(GStrv) pairs = g_strsplit(query, "&", -1);
    for (char **pair = pairs; *pair != NULL; pair++) {
        if ((*pair)[strspn(*pair, PLAIN_CHARACTERS "=%")] != '\0')
            return false;
        (*pair)[strcspn(*pair, "=")] = '\0';
        if (!g_strv_contains(query_names, *pair))
            return false;
    }
    return true;
}

static bool
is_route(const SealedKey *sealed, const char *method, const char *path)
{
    size_t i;
    const json_t *route;
    json_array_foreach(sealed->routes, i, route) {
        g_auto(GStrv) words = g_strsplit(json_string_value(route), " ", 2);
        if (g_str_equal(words[0], method) && g_pattern_match_simple(words[1], path))
            return true;
    }
    return false;
}

bool
credential_check(const SealedKey *sealed, HttpMessage *request)
{
    if (!is_plain_path(request->path) || http_count(request, "Host") > 1)
        return http_refuse(request, 400, "its path or its host is ambiguous");
    if (!is_route(sealed, request->method, request->path))
        return http_refuse(request, 403, "a sealed Account is only for inference");
    if (request->query != NULL && !is_plain_query(request->query))
        return http_refuse(request, 403, "its query has a parameter that inference does not need");

    const HttpField *field = find_key_field(sealed, request);
    if (field == NULL)
        return http_refuse(request, 401, "its credential is not this launch's placeholder");
    return http_count(request, field->name) == 1 ||
           http_refuse(request, 400, "its credential is given twice");
}

static bool
is_passed(const SealedKey *sealed, const HttpMessage *request, const char *name)
{
    g_autofree char *lower = normal_name(name);
    for (size_t i = 0; i < G_N_ELEMENTS(dropped_fields); i++)
        if (g_pattern_match_simple(dropped_fields[i], lower))
            return false;
    return !http_is_hop(request, lower) && !g_strv_contains(key_fields, lower) &&
           !takes_key_in(sealed, lower);
}

/* The head to send for a request that has passed. The caller owns it. */
static Secret *
rewrite_head(const SealedKey *sealed, const HttpMessage *request)
{
    g_autofree char *host = g_strdup_printf("%s:%d", sealed->host, sealed->host_port);
    g_autoptr(GString) text =
        http_begin_request(request->method, request->path, request->query,
                           sealed->host_port == HTTPS_PORT ? sealed->host : host);
    g_string_append(text, "Accept-Encoding: identity\r\n");
    for (const HttpField *field = request->fields; field < request->fields + request->count;
         field++)
        if (is_passed(sealed, request, field->name))
            g_string_append_printf(text, "%s: %s\r\n", field->name, field->value);
    if (request->framing != FRAMING_LENGTH || request->left > 0 ||
        !g_str_equal(request->method, "GET"))
        http_announce(text, request->framing, request->left);

    const HttpField *field = find_key_field(sealed, request);
    bool is_bearer = g_ascii_strncasecmp(field->value, BEARER, strlen(BEARER)) == 0;
    g_string_append_printf(text, "%s: %s", field->name, is_bearer ? BEARER : "");

    const Secret *key = sealed->key;
    Secret *whole = secret_new(text->len + key->length + strlen("\r\n\r\n"));
    unsigned char *end =
        mempcpy(mempcpy(whole->bytes, text->str, text->len), key->bytes, key->length);
    memcpy(end, "\r\n\r\n", sizeof "\r\n\r\n");
    return whole;
}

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
    g_autoptr(Secret) head = rewrite_head(sealed, request);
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
    if ((reply->status == 401 || reply->status == 403) && g_str_equal(request->method, "POST") &&
        renew_after(sealed))
        return http_refuse(request, STATUS_RENEWED,
                           "its key had expired, and is renewed. Try again");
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
    if (status != STATUS_RENEWED && (has_failed || !g_str_equal(request->method, "HEAD")))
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
serve(void *first, HttpMessage *request, Stream **provider)
{
    const SealedKey *sealed = renew_get_latest(first);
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
