#include "jail/proxy/credential/provider.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include "jail/policy/address.h"

/* Clients try again after the last two, and not after the first. */
enum {
    STATUS_FAILED_DEPENDENCY = 424,
    STATUS_BAD_GATEWAY = 502,
    STATUS_GATEWAY_TIMEOUT = 504
};

static SSL_CTX *context;

static const GString *unread_authorities;

bool
provider_init(const GString *authorities)
{
    unread_authorities = authorities;
    context = SSL_CTX_new(TLS_client_method());
    if (context == NULL)
        return false;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* A reply that says how long it is shows a cut by itself. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    return SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) == 1;
}

/* It takes longer than a whole launch, so it is left to the first request. */
static void *
read_authorities(void *unused)
{
    BIO *input = BIO_new_mem_buf(unread_authorities->str, (int)unread_authorities->len);
    while (input != NULL && !BIO_eof(input)) {
        X509 *certificate = PEM_read_bio_X509(input, NULL, NULL, NULL);
        if (certificate != NULL)
            X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate);
        X509_free(certificate);
    }
    BIO_free(input);
    ERR_clear_error();
    return NULL;
}

static int
dial_gate(uint16_t port)
{
    SocketAddress gate;
    socklen_t size = address_with_port(LOOPBACK_IPV4, port, &gate);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &gate.any, size) < 0 && errno != EINPROGRESS)
        g_clear_fd(&fd, NULL);
    return fd;
}

static bool
expect_host(SSL *tls, const char *host)
{
    Address address;
    if (address_parse(host, &address))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) == 1;
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set_tlsext_host_name(tls, host) == 1 && SSL_set1_host(tls, host) == 1;
}

Stream *
provider_connect(const json_t *rules, int client, int *status, char **why)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, read_authorities, NULL);

    const char *host = json_string_value(json_object_get(rules, "host"));
    int fd = dial_gate((uint16_t)json_integer_value(json_object_get(rules, "port")));
    Stream *stream = stream_new(fd, client, PROVIDER_HANDSHAKE_SECONDS);
    unsigned seconds = (unsigned)json_integer_value(json_object_get(rules, "seconds"));
    stream->seconds = MIN(stream->seconds, seconds);
    stream->tls = SSL_new(context);
    if (stream->tls != NULL && SSL_set_fd(stream->tls, fd) == 1 && expect_host(stream->tls, host) &&
        stream_shake_hands(stream)) {
        stream->seconds = seconds;
        return stream;
    }

    long verdict = stream->tls != NULL ? SSL_get_verify_result(stream->tls) : X509_V_OK;
    if (verdict != X509_V_OK) {
        *status = STATUS_FAILED_DEPENDENCY;
        *why = g_strdup_printf(
            "its certificate is not trusted (%s), so the key was not sent. For a company's CA, set SSL_CERT_FILE outside",
            X509_verify_cert_error_string(verdict));
    } else if (stream->state == STREAM_STALLED) {
        *status = STATUS_GATEWAY_TIMEOUT;
        *why = g_strdup_printf("it did not answer within %u seconds", stream->seconds);
    } else {
        *status = stream->state == STREAM_CANCELLED ? 0 : STATUS_BAD_GATEWAY;
        *why = g_strdup(
            "it cannot be reached, or does not speak TLS. Check the network and HTTPS_PROXY");
    }
    stream_free(stream);
    return NULL;
}
