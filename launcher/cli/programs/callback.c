/* slop-callback HOST PATH [PAGE]: takes the browser's request at the end of a login; see
 * run/browser.h. Any program or web page on the host may connect, so this is a program of its own,
 * with none of the launcher's memory, and can only use its two listeners and its channel. For each
 * request for PATH it sends the launcher one packet, "HOST TARGET". PAGE is HTML, which it serves
 * at "/". */
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/control.h"

#define LOGIN_SECONDS 900
#define READ_SECONDS 2
#define HEAD_SIZE_MAX (64 << 10) /* with the cookies of everything on localhost */
#define QUERY_SIZE_MAX 4096

/* No other page may frame this one, and so have its link clicked unseen. */
#define FIXED_HEADERS                                                                              \
    "Content-Security-Policy: frame-ancestors 'none'; script-src 'none'\r\n"                       \
    "Referrer-Policy: no-referrer\r\nCache-Control: no-store\r\nConnection: close\r\n"

/* The browser hears first, since the callback may end the launch. */
static void
answer(int listener, const char *host, const char *path, const char *page)
{
    g_autoptr(Stream) client =
        stream_new(accept4(listener, NULL, NULL, SOCK_NONBLOCK), HEAD_SIZE_MAX, READ_SECONDS);
    stream_allow(client, READ_SECONDS);
    g_autoptr(HttpMessage) request = http_read_request(client, 0);
    if (request->is_cut)
        return;

    bool is_callback = request->refusal == 0 && g_str_equal(request->method, "GET") &&
                       g_str_equal(request->path, path) && request->query != NULL &&
                       strlen(request->query) <= QUERY_SIZE_MAX;
    bool is_page = request->refusal == 0 && page != NULL && g_str_equal(request->path, "/") &&
                   request->query == NULL;
    const char *text = is_callback
                           ? "slop has passed this to the agent. Go back to your terminal.\n"
                       : is_page ? page
                                 : "Not found.\n";
    g_autofree char *reply = g_strdup_printf(
        "HTTP/1.1 %s\r\nContent-Type: text/%s\r\nContent-Length: %zu\r\n" FIXED_HEADERS "\r\n%s",
        is_callback || is_page ? "200 OK" : "404 Not Found", is_page ? "html" : "plain",
        strlen(text), text);
    stream_write(client, reply, strlen(reply));
    g_autofree char *packet = g_strconcat(host, " ", path, "?", request->query, NULL);
    if (is_callback && write(CHANNEL_FD, packet, strlen(packet)) < 0)
        _exit(1);
    stream_linger(client);
}

int
main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    alarm(LOGIN_SECONDS);
    if (argc < 3 || argc > 4 || !seccomp_confine(&seccomp_callback))
        return 2;

    struct pollfd watched[] = {{CHANNEL_FD}, {CHANNEL_FD + 1, POLLIN}, {CHANNEL_FD + 2, POLLIN}};
    while (poll(watched, G_N_ELEMENTS(watched), -1) > 0 && watched[0].revents == 0)
        answer(watched[watched[1].revents != 0 ? 1 : 2].fd, argv[1], argv[2], argv[3]);
    _exit(0);
}
