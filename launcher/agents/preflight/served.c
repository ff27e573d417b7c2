#include "launcher/agents/preflight/served.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <openssl/http.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/control.h"
#include "launcher/agents/preflight/config.h"

#define HOST "api.anthropic.com"
#define ROUTES "/api/claude_code/"

#define SILENT_SECONDS 3
#define CONNECT_SECONDS 10
#define ANSWER_SECONDS 30
#define HEAD_SIZE_MAX (64 << 10)
#define BODY_SIZE_MAX (4 << 20)

#define REQUEST "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: slop\r\nConnection: close\r\n%s\r\n"
#define REACHED " " /* what copy_reply writes before any reply */
#define FAILURE(message) REACHED "HTTP/1.1 424\r\n\r\n{\"error\": {\"message\": \"" message "\"}}"

typedef struct {
    bool is_unreached;
    bool is_late;
    unsigned status; /* 0 if no whole reply came */
    json_t *body;    /* or NULL */
} Reply;

bool served_is_quiet;

/* Sends a GET to @port of the loopback. @headers are whole lines. Returns the socket, or -1. */
static int
ask_relay(uint16_t port, const char *path, const char *headers)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    g_autofree char *host = g_strdup_printf("127.0.0.1:%u", port);
    g_autofd int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   dprintf(fd, REQUEST, path, host, headers) > 0
               ? g_steal_fd(&fd)
               : -1;
}

static bool
wait_for(int fd, gint64 start)
{
    for (gint64 seconds; fd >= 0 && (seconds = (g_get_monotonic_time() - start) /
                                               G_TIME_SPAN_SECOND) < ANSWER_SECONDS;) {
        static bool has_said;
        if (seconds >= SILENT_SECONDS && !served_is_quiet && !has_said)
            has_said = fputs("slop: waiting for your organisation's policy\n", stderr) >= 0;
        if (poll(&(struct pollfd){fd, POLLIN}, 1, 1000) > 0)
            return true;
    }
    return false;
}

static gssize
read_patiently(Stream *stream, char *bytes, size_t size, short *events)
{
    *events = 0;
    gint64 start = stream->deadline - ANSWER_SECONDS * G_TIME_SPAN_SECOND;
    return wait_for(stream->fd, start) ? read(stream->fd, bytes, size) : -1;
}

/* Takes @fd. The caller owns the body. */
static Reply
read_reply(int fd, bool is_copied)
{
    g_autoptr(Stream) stream = stream_new(fd, HEAD_SIZE_MAX, ANSWER_SECONDS);
    stream->transfer = read_patiently;
    stream_allow(stream, ANSWER_SECONDS);
    if (is_copied && stream_take(stream, &(size_t){strlen(REACHED)}) == NULL)
        return (Reply){stream->state == STREAM_ENDED, stream->state != STREAM_ENDED};

    g_autoptr(HttpMessage) reply = http_read_reply(stream, "GET", NULL);
    g_autoptr(GString) body = reply != NULL ? http_read_body(reply, BODY_SIZE_MAX) : NULL;
    if (body == NULL)
        return (Reply){.is_late = g_get_monotonic_time() >= stream->deadline};
    return (Reply){.status = reply->status, .body = json_loads(body->str, 0, NULL)};
}

/* Only an unrestricted Jail, or an administrator, names a proxy. */
static BIO *
connect_to_host(int output)
{
    const char *proxy = OSSL_HTTP_adapt_proxy(NULL, NULL, HOST, true);
    char *login = NULL, *name = NULL, *port = NULL;
    int is_tls = false;
    if (proxy != NULL &&
        (!OSSL_HTTP_parse_url(proxy, &is_tls, &login, &name, &port, NULL, NULL, NULL, NULL) ||
         is_tls)) {
        dprintf(
            output,
            FAILURE(
                "HTTPS_PROXY is not like http://HOST:PORT, the one kind of proxy that slop can use."));
        return NULL;
    }

    BIO *plain = BIO_new_connect(proxy != NULL ? name : HOST);
    BIO_set_conn_port(plain, proxy != NULL ? port : "443");
    char *user =
        login != NULL && *login != '\0' ? g_uri_unescape_string(strsep(&login, ":"), NULL) : NULL;
    return BIO_do_connect(plain) == 1 &&
                   (proxy == NULL ||
                    OSSL_HTTP_proxy_connect(plain, HOST, "443", user,
                                            g_uri_unescape_string(login, NULL), 0, NULL, NULL))
               ? plain
               : NULL;
}

/* A process of its own, so that it can block, and need free nothing. */
static _Noreturn void
copy_reply(const char *headers, int output)
{
    alarm(CONNECT_SECONDS);
    BIO *plain = connect_to_host(output);
    SSL_CTX *context = plain != NULL ? SSL_CTX_new(TLS_client_method()) : NULL;
    SSL *tls = context != NULL ? SSL_new(context) : NULL;
    if (tls == NULL || !SSL_set1_host(tls, HOST) || !SSL_set_tlsext_host_name(tls, HOST))
        _exit(1);
    SSL_CTX_set_default_verify_paths(context);
    SSL_CTX_load_verify_file(context, g_getenv("NODE_EXTRA_CA_CERTS"));
    SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_set_bio(tls, plain, plain);
    if (SSL_connect(tls) != 1) {
        if (SSL_get_verify_result(tls) != X509_V_OK)
            dprintf(
                output,
                FAILURE(
                    "The certificate of %s is not trusted (%s). Install ca-certificates; for a company's CA, set SSL_CERT_FILE outside."),
                HOST, X509_verify_cert_error_string(SSL_get_verify_result(tls)));
        _exit(1);
    }

    alarm(0);
    char *request = g_strdup_printf(REQUEST, ROUTES "settings", HOST, headers);
    char buffer[BUFSIZ];
    int count = SSL_write(tls, request, (int)strlen(request));
    dprintf(output, REACHED);
    while (count > 0 && (count = SSL_read(tls, buffer, sizeof buffer)) > 0)
        dprintf(output, "%.*s", count, buffer);
    _exit(0);
}

/* A certificate that is not trusted gives status 424, as from the sealed relay. */
static Reply
ask_anthropic(const char *headers)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return (Reply){0};
    pid_t child = fork();
    if (child == 0)
        copy_reply(headers, ends[1]);
    close(ends[1]);
    Reply reply = read_reply(ends[0], child > 0);
    if (child > 0 && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    return reply;
}

static void
restore_signals(void *before)
{
    sigprocmask(SIG_SETMASK, before, NULL);
}

/* One that is late is left to the end of the Jail, which gives it time to save a refresh. */
static char *
run(char **arguments, sigset_t *signals)
{
    pid_t child;
    g_autoptr(GError) error = NULL;
    g_autofd int errors = memfd_create("errors", MFD_CLOEXEC);
    if (!g_spawn_async_with_fds(NULL, arguments, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                    G_SPAWN_STDOUT_TO_DEV_NULL,
                                restore_signals, signals, &child, -1, -1, errors, &error))
        return g_strdup(error->message);

    int status;
    g_autofd int ended = (int)syscall(SYS_pidfd_open, child, 0);
    if (!wait_for(ended, g_get_monotonic_time()) || waitpid(child, &status, 0) < 0)
        return g_strdup("it did not finish in time.");
    char said[512] = "";
    return status == 0 ? NULL
                       : g_strdup(pread(errors, said, sizeof said - 1, 0) > 0
                                      ? g_strchomp(g_strdelimit(said, "\n", ' '))
                                      : "it gave no reason.");
}

/* The Jail ends with this process, which therefore outlasts the command. */
char *
served_renew(char **arguments)
{
    sigset_t ending, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGHUP);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, &before);

    char *text = run(arguments, &before);
    restore_signals(&before);
    return text;
}

/* Takes @reply, and gives its object. It is empty if the key has no such policy, or is not
 * accepted, which the agent will find and explain. */
static json_t *
parse_reply(Reply reply, GError **error)
{
    json_auto_t *body = reply.body;
    unsigned status = reply.status;
    if (status == 204 || status == 401 || status == 403 || status == 404)
        return json_object();

    if (status == 200 && json_is_object(body))
        return json_incref(body);

    const char *said =
        json_string_value(json_object_get(json_object_get(body, "error"), "message"));
    g_autofree char *why = said != NULL ? g_strndup(said, 400)
                           : status != 0
                               ? g_strdup_printf("The reply, status %u, has none.", status)
                               : g_strdup("No whole reply came.");
    return fail_null(
        error,
        "cannot fetch your organisation's policy for Claude Code. %s Launch again when Anthropic answers.",
        why);
}

char *
served_fetch_sealed(uint16_t port, const char *placeholder, GError **error)
{
    g_autofree char *header = g_strdup_printf("x-api-key: %s\r\n", placeholder);
    int settings_fd = ask_relay(port, ROUTES "settings", header);
    g_autofd int limits_fd = ask_relay(port, ROUTES "policy_limits", header);
    json_auto_t *served = parse_reply(read_reply(settings_fd, false), error);
    json_auto_t *limits =
        served != NULL ? parse_reply(read_reply(g_steal_fd(&limits_fd), false), error) : NULL;
    if (limits == NULL)
        return NULL;

    json_auto_t *settings = json_object();
    json_object_update(settings, json_object_get(served, "settings"));

    /* Of the features that a limit turns off, this is the one that settings can name. */
    const json_t *limit =
        json_object_get(json_object_get(limits, "restrictions"), "allow_web_fetch");
    if (json_is_false(json_object_get(limit, "allowed"))) {
        json_t *denied = json_pack("[s]", "WebFetch");
        json_array_extend(denied,
                          json_object_get(json_object_get(settings, "permissions"), "deny"));
        json_auto_t *more = json_pack("{s{so}}", "permissions", "deny", denied);
        json_object_update_recursive(settings, more);
    }
    return json_dumps(settings, JSON_SORT_KEYS);
}

/* The login, which the caller owns; or NULL. A personal plan has no organisation. */
static json_t *
read_login(const json_t *credential)
{
    const char *path = json_string_value(json_object_get(credential, "login"));
    json_auto_t *file = path != NULL ? json_load_file(path, 0, NULL) : NULL;
    json_t *login = json_object_get(file, "claudeAiOauth");
    const char *plan = json_string_value(json_object_get(login, "subscriptionType"));
    return g_strcmp0(plan, "pro") != 0 && g_strcmp0(plan, "max") != 0 ? json_incref(login) : NULL;
}

static char *
make_headers(const json_t *credential)
{
    const char *variable = json_string_value(json_object_get(credential, "variable"));
    const char *token = json_string_value(json_object_get(credential, "token"));
    json_auto_t *login = read_login(credential);
    const char *secret = variable != NULL ? g_getenv(variable)
                         : token != NULL  ? g_getenv(token)
                                         : json_string_value(json_object_get(login, "accessToken"));
    if (secret == NULL || *secret == '\0' || strpbrk(secret, "\r\n") != NULL)
        return NULL;
    return g_strconcat(variable != NULL
                           ? "x-api-key: "
                           : "anthropic-beta: oauth-2025-04-20\r\nAuthorization: Bearer ",
                       secret, "\r\n", NULL);
}

char *
served_fetch(const json_t *credential, bool *is_rejected, GError **error)
{
    g_autofree char *headers = make_headers(credential);
    if (headers == NULL)
        return NULL;

    Reply reply = ask_anthropic(headers);
    if (!reply.is_late && (reply.status == 0 || reply.status == 429 || reply.status >= 500)) {
        g_usleep(reply.is_unreached ? 0 : G_USEC_PER_SEC); /* it may pass */
        json_decref(reply.body);
        reply = ask_anthropic(headers);
    }
    if (reply.is_unreached && !served_is_quiet && g_getenv(PREFLIGHT_TRIAL_VARIABLE) == NULL)
        fputs("slop: " HOST
              " is out of reach; your organisation's policy is checked once it answers\n",
              stderr);
    *is_rejected = reply.status == 401;
    if (reply.is_unreached || *is_rejected) {
        json_decref(reply.body);
        return NULL;
    }

    json_auto_t *served = parse_reply(reply, error);
    json_auto_t *settings = json_object();
    json_object_update(settings, json_object_get(served, "settings"));
    return served != NULL ? json_dumps(settings, 0) : NULL;
}
