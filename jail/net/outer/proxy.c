#include "jail/net/outer/proxy.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "jail/policy/address.h"

#define REPLY_SIZE_MAX 16384

/* Cuts a ":PORT" off @item, and brackets. Returns false if that is another port than @port. */
static bool
cut_port(char **item, uint16_t port)
{
    char *colon = strrchr(*item, ':');
    bool has_port = colon != NULL && (colon == strchr(*item, ':') || colon[-1] == ']');
    if (has_port)
        *colon = '\0';
    *item = g_strstrip(g_strdelimit(*item, "[]", ' '));
    return !has_port || g_ascii_strtoull(colon + 1, NULL, 10) == port;
}

static bool
range_covers(char *item, Address address)
{
    char *slash = strchr(item, '/');
    if (slash != NULL)
        *slash = '\0';
    Address network;
    guint64 bits = 0;
    if (!address_parse(item, &network) ||
        (slash != NULL && !g_ascii_string_to_unsigned(slash + 1, 10, 0, ADDRESS_BITS, &bits, NULL)))
        return false;
    unsigned prefix = slash == NULL              ? ADDRESS_BITS
                      : address_is_ipv4(network) ? IPV4_PREFIX(bits)
                                                 : bits;
    return address_in(address, address_first(network, prefix), prefix);
}

/* As curl reads it: a name stands for those below it too, with or without a dot in front. */
static bool
exception_covers(char *item, const char *host, uint16_t port)
{
    Address address;
    if (g_str_equal(item, "*"))
        return true;
    if (!cut_port(&item, port))
        return false;
    if (address_parse(host, &address))
        return range_covers(item, address);

    if (g_str_has_suffix(item, "."))
        item[strlen(item) - 1] = '\0';
    g_autofree char *suffix = g_strconcat(".", item + strspn(item, "*."), NULL);
    return g_str_equal(host, suffix + 1) || g_str_has_suffix(host, suffix);
}

bool
proxy_is_for(const Proxy *proxy, const char *host, uint16_t port)
{
    if (proxy->host == NULL || proxy->exceptions == NULL)
        return proxy->host != NULL;

    g_autofree char *lower = g_ascii_strdown(proxy->exceptions, -1);
    g_auto(GStrv) items = g_strsplit_set(lower, ", \t\r\n", -1);
    for (char **item = items; *item != NULL; item++)
        if (**item != '\0' && exception_covers(*item, host, port))
            return false;
    return true;
}

/* It all fits in a new socket's buffer. */
static bool
send_request(int fd, const Proxy *proxy, const char *host, uint16_t port)
{
    bool bracketed = strchr(host, ':') != NULL;
    g_autofree char *target =
        g_strdup_printf("%s%s%s:%u", bracketed ? "[" : "", host, bracketed ? "]" : "", port);
    g_autofree char *head = g_strdup_printf("CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    struct stat file = {0};
    fstat(proxy->credential, &file);
    return send(fd, head, strlen(head), MSG_MORE) == (ssize_t)strlen(head) &&
           (file.st_size == 0 ||
            sendfile(fd, proxy->credential, &(off_t){0}, (size_t)file.st_size) == file.st_size) &&
           send(fd, "\r\n", 2, 0) == 2;
}

/* The status, or 0. Byte by byte, since what follows the header is the host's. */
static unsigned
read_reply(int fd)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    gint64 deadline = g_get_monotonic_time() + REACH_SECONDS * G_TIME_SPAN_SECOND;
    while (!g_str_has_suffix(reply->str, "\n\r\n") && !g_str_has_suffix(reply->str, "\n\n")) {
        char byte = '\0';
        ssize_t count = recv(fd, &byte, 1, 0);
        gint64 left = (deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        if (count < 0 && errno == EAGAIN && left > 0)
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left);
        else if (byte == '\0' || reply->len == REPLY_SIZE_MAX)
            return 0;
        else
            g_string_append_c(reply, byte);
    }
    const char *space = strchr(reply->str, ' ');
    return g_str_has_prefix(reply->str, "HTTP/1.") && space != NULL
               ? (unsigned)g_ascii_strtoull(space, NULL, 10)
               : 0;
}

Reached
proxy_connect(const Proxy *proxy, const char *host, uint16_t port, ReachLimit reach)
{
    Reached refusal;
    if (reach_is_exceeded(host, reach, &refusal))
        return refusal;

    g_autofd int fd = reach_connect(proxy->host, proxy->port, REACH_LOCAL).fd;
    unsigned status = fd >= 0 && send_request(fd, proxy, host, port) ? read_reply(fd) : 0;
    if (status / 100 == 2)
        return (Reached){.fd = g_steal_fd(&fd)};

    Reached failure = {-1, "the proxy in HTTPS_PROXY does not answer"};
    if (status != 0)
        g_snprintf(failure.refusal, sizeof failure.refusal,
                   "the proxy in HTTPS_PROXY answered %u%s", status,
                   status == 401 || status == 407 ? "; check the user and password there" : "");
    return failure;
}
