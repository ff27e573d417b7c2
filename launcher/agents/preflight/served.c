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

#include "launcher/agents/preflight/config.h"

#define HOST "api.anthropic.com"
#define ROUTES "/api/claude_code/"

#define SILENT_SECONDS 3
#define CONNECT_SECONDS 10
#define ANSWER_SECONDS 30
#define TEXT_SIZE_MAX (4 << 20)

#define REQUEST "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: slop\r\nConnection: close\r\n%s\r\n"
#define FAILURE(message) "HTTP/1.1 424\r\n\r\n{\"error\": {\"message\": \"" message "\"}}"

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

static char *
join_chunks(const char *reply)
{
    const char *at = strstr(reply, "\r\n\r\n");
    const char *coding = strcasestr(reply, "\r\ntransfer-encoding:");
    if (coding == NULL || at == NULL || coding > at)
        return g_strdup(reply);

    GString *joined = g_string_new_len(reply, at + 4 - reply);
    for (size_t size; (size = strtoul(at, (char **)&at, 16)) > 0 &&
                      (at = strchr(at, '\n')) != NULL && strnlen(++at, size) == size;
         at += size)
        g_string_append_len(joined, at, (gssize)size);
    return g_string_free(joined, FALSE);
}

/* All of a reply, with its chunks joined; or NULL if it did not come whole. */
static char *
read_reply(int fd)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (gint64 start = g_get_monotonic_time();
         text->len <= TEXT_SIZE_MAX && wait_for(fd, start);) {
        char buffer[BUFSIZ];
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count <= 0)
            return count == 0 ? join_chunks(text->str) : NULL;
        g_string_append_len(text, buffer, count);
    }
    return NULL;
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
    dprintf(output, " "); /* it was reached */
    while (count > 0 && (count = SSL_read(tls, buffer, sizeof buffer)) > 0)
        dprintf(output, "%.*s", count, buffer);
    _exit(0);
}

/* The reply to a GET, head and all. It is empty if the host cannot be reached. A certificate that
 * is not trusted gives status 424, as from the sealed relay. */
static char *
ask_anthropic(const char *headers)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t child = fork();
    if (child == 0)
        copy_reply(headers, ends[1]);
    close(ends[1]);
    g_autofd int output = ends[0];
    if (child < 0)
        return NULL;
    char *reply = read_reply(output);
    kill(child, SIGKILL);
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

static int
status_of(const char *reply)
{
    const char *start = reply != NULL ? strstr(reply, "HTTP/") : NULL;
    return start != NULL ? (int)strtol(start + strcspn(start, " "), NULL, 10) : 0;
}

/* The reply's object, which the caller owns. It is empty if the key has no such policy, or is not
 * accepted, which the agent will find and explain. */
static json_t *
parse_reply(const char *reply, GError **error)
{
    const char *end = reply != NULL ? strstr(reply, "\r\n\r\n") : NULL;
    int status = end != NULL ? status_of(reply) : 0;
    if (status == 204 || status == 401 || status == 403 || status == 404)
        return json_object();

    json_auto_t *body = end != NULL ? json_loads(end, 0, NULL) : NULL;
    if (status == 200 && json_is_object(body))
        return json_incref(body);

    const char *said =
        json_string_value(json_object_get(json_object_get(body, "error"), "message"));
    g_autofree char *why = said != NULL ? g_strndup(said, 400)
                           : status != 0
                               ? g_strdup_printf("The reply, status %d, has none.", status)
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
    g_autofd int settings_fd = ask_relay(port, ROUTES "settings", header);
    g_autofd int limits_fd = ask_relay(port, ROUTES "policy_limits", header);
    g_autofree char *first = read_reply(settings_fd);
    json_auto_t *served = parse_reply(first, error);
    g_autofree char *second = served != NULL ? read_reply(limits_fd) : NULL;
    json_auto_t *limits = served != NULL ? parse_reply(second, error) : NULL;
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
    json_auto_t *login = read_login(credential);
    const char *secret = variable != NULL
                             ? g_getenv(variable)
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

    g_autofree char *reply = ask_anthropic(headers);
    int status = status_of(reply);
    if (reply != NULL && (status == 0 || status == 429 || status >= 500)) { /* it may pass */
        g_usleep(*reply != '\0' ? G_USEC_PER_SEC : 0);
        g_free(reply);
        reply = ask_anthropic(headers);
    }
    bool is_unreached = g_strcmp0(reply, "") == 0;
    if (is_unreached && !served_is_quiet)
        fputs("slop: " HOST
              " is out of reach; your organisation's policy is checked once it answers\n",
              stderr);
    *is_rejected = status_of(reply) == 401;
    if (is_unreached || *is_rejected)
        return NULL;

    json_auto_t *served = parse_reply(reply, error);
    json_auto_t *settings = json_object();
    json_object_update(settings, json_object_get(served, "settings"));
    return served != NULL ? json_dumps(settings, 0) : NULL;
}
