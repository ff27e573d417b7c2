/* slop-callback HOST PATH: takes the browser's request at the end of a login; see run/browser.h.
 * Any program or web page on the host may connect, so this is a program of its own, with none of
 * the launcher's memory, and can only use its two listeners and its channel. For each request for
 * PATH it sends the launcher one packet, "HOST TARGET". */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/control.h"

#define LOGIN_SECONDS 900
#define READ_MILLISECONDS 2000
#define REQUEST_SIZE_MAX 4096
#define FURTHER_READS_MAX 16

static bool
receive(int fd, char text[REQUEST_SIZE_MAX])
{
    ssize_t length = poll(&(struct pollfd){fd, POLLIN}, 1, READ_MILLISECONDS) > 0
                         ? read(fd, text, REQUEST_SIZE_MAX - 1)
                         : -1;
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool
tell(int fd, const char *text)
{
    return write(fd, text, strlen(text)) >= 0;
}

/* The browser hears first, since the callback may end the launch. */
static void
answer(int listener, const char *host, const char *path)
{
    g_autofd int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    char request[REQUEST_SIZE_MAX];
    if (fd < 0 || !receive(fd, request) || !g_str_has_prefix(request, "GET "))
        return;

    char *target = request + strlen("GET ");
    target[strcspn(target, " \r\n")] = '\0';
    bool is_callback = g_str_has_prefix(target, path) && target[strlen(path)] == '?';
    const char *text = is_callback
                           ? "slop has passed this to the agent. Go back to your terminal.\n"
                           : "Not found.\n";
    g_autofree char *reply = g_strdup_printf(
        "HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
        is_callback ? "200 OK" : "404 Not Found", strlen(text), text);
    g_autofree char *packet = g_strconcat(host, " ", target, NULL);
    tell(fd, reply);
    shutdown(fd, SHUT_WR);
    if (is_callback && !tell(CHANNEL_FD, packet))
        _exit(1);

    /* Unread bytes would reset the connection. */
    for (int left = FURTHER_READS_MAX; left > 0 && receive(fd, request);)
        left--;
}

int
main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN);
    alarm(LOGIN_SECONDS);
    if (argc != 3 || !seccomp_confine(&seccomp_callback))
        return 2;

    struct pollfd watched[] = {{CHANNEL_FD}, {CHANNEL_FD + 1, POLLIN}, {CHANNEL_FD + 2, POLLIN}};
    while (poll(watched, G_N_ELEMENTS(watched), -1) > 0 && watched[0].revents == 0)
        answer(watched[watched[1].revents != 0 ? 1 : 2].fd, argv[1], argv[2]);
    _exit(0);
}
