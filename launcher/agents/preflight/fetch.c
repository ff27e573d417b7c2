#include "launcher/agents/preflight/fetch.h"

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

#define SILENT_SECONDS 3
#define CONNECT_SECONDS 10
#define ANSWER_SECONDS 30
#define TEXT_SIZE_MAX (4 << 20)

#define REQUEST "GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: slop\r\nConnection: close\r\n%s\r\n"
#define FAILURE(message) "HTTP/1.1 424\r\n\r\n{\"error\": {\"message\": \"" message "\"}}"

bool fetch_is_quiet;

int
fetch_ask(uint16_t port, const char *path, const char *headers)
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
        if (seconds >= SILENT_SECONDS && !fetch_is_quiet && !has_said)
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

char *
fetch_read(int fd)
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
connect_to(const char *host, int output)
{
    const char *proxy = OSSL_HTTP_adapt_proxy(NULL, NULL, host, true);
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

    BIO *plain = BIO_new_connect(proxy != NULL ? name : host);
    BIO_set_conn_port(plain, proxy != NULL ? port : "443");
    char *user =
        login != NULL && *login != '\0' ? g_uri_unescape_string(strsep(&login, ":"), NULL) : NULL;
    return BIO_do_connect(plain) == 1 &&
                   (proxy == NULL ||
                    OSSL_HTTP_proxy_connect(plain, host, "443", user,
                                            g_uri_unescape_string(login, NULL), 0, NULL, NULL))
               ? plain
               : NULL;
}

/* A process of its own, so that it can block, and need free nothing. */
static _Noreturn void
copy_reply(const char *host, const char *path, const char *headers, int output)
{
    alarm(CONNECT_SECONDS);
    BIO *plain = connect_to(host, output);
    SSL_CTX *context = plain != NULL ? SSL_CTX_new(TLS_client_method()) : NULL;
    SSL *tls = context != NULL ? SSL_new(context) : NULL;
    if (tls == NULL || !SSL_set1_host(tls, host) || !SSL_set_tlsext_host_name(tls, host))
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
                host, X509_verify_cert_error_string(SSL_get_verify_result(tls)));
        _exit(1);
    }

    alarm(0);
    char *request = g_strdup_printf(REQUEST, path, host, headers);
    char buffer[BUFSIZ];
    int count = SSL_write(tls, request, (int)strlen(request));
    dprintf(output, " "); /* it was reached */
    while (count > 0 && (count = SSL_read(tls, buffer, sizeof buffer)) > 0)
        dprintf(output, "%.*s", count, buffer);
    _exit(0);
}

char *
fetch_https(const char *host, const char *path, const char *headers)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t child = fork();
    if (child == 0)
        copy_reply(host, path, headers, ends[1]);
    close(ends[1]);
    g_autofd int output = ends[0];
    if (child < 0)
        return NULL;
    char *reply = fetch_read(output);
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
fetch_run(char **arguments)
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
