#include "jail/init/browse.h"

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ANSWER_SECONDS 60
#define REDIRECTS_MAX 3
#define TEXT_SIZE_MAX 16384

/* Abstract, and so private to the Jail's network namespace. */
static const struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0slop-browse"};

static int
new_socket(int family, int type)
{
    int fd = socket(family, type | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ANSWER_SECONDS},
               sizeof(struct timeval));
    return fd;
}

int
browse_listen(void)
{
    int fd = new_socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, 4) == 0)
        return fd;
    return -1;
}

int
browse_ask(const char *url)
{
    char refusal[1024] = "";
    int fd = new_socket(AF_UNIX, SOCK_SEQPACKET);
    bool is_answered = fd >= 0 &&
                       connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
                       send(fd, url, strlen(url), MSG_NOSIGNAL) > 0 &&
                       recv(fd, refusal, sizeof refusal - 1, 0) > 0;
    if (is_answered && *refusal == '\0')
        return 0;
    fprintf(stderr, "slop did not open that page: %s\n",
            is_answered ? refusal : "it opens only login pages, and only for an agent.");
    return 1;
}

static int
connect_to_loopback(int port)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT};

    int fd = new_socket(AF_INET, SOCK_STREAM);
    if (connect(fd, (struct sockaddr *)&four, sizeof four) == 0)
        return fd;
    close(fd);
    fd = new_socket(AF_INET6, SOCK_STREAM);
    return connect(fd, (struct sockaddr *)&six, sizeof six) == 0 ? fd : -1;
}

/* The path in the reply's Location, if that is at @port; or NULL. */
static char *
find_redirect(char *reply, int port)
{
    char *location = strcasestr(reply, "\r\nLocation: ");
    if (location == NULL)
        return NULL;
    location += strlen("\r\nLocation: ");
    location[strcspn(location, "\r\n")] = '\0';

    char at_port[16];
    int length = snprintf(at_port, sizeof at_port, ":%d/", port);
    char *found =
        strncmp(location, "http://", strlen("http://")) == 0 ? strstr(location, at_port) : NULL;
    return location[0] == '/' ? location : found != NULL ? found + length - 1 : NULL;
}

void
browse_call_back(int port, int request)
{
    static char host[TEXT_SIZE_MAX];
    static char reply[TEXT_SIZE_MAX];
    char *target = read(request, host, sizeof host - 1) > 0 ? strchr(host, ' ') : NULL;
    if (target == NULL)
        return;
    *target++ = '\0';

    for (int left = REDIRECTS_MAX; target != NULL && left >= 0; left--) {
        int fd = connect_to_loopback(port);
        if (fd < 0 || dprintf(fd, "GET %s HTTP/1.1\r\nHost: %s:%d\r\nConnection: close\r\n\r\n",
                              target, host, port) < 0)
            return;

        size_t used = 0;
        reply[0] = '\0';
        for (ssize_t count; strstr(reply, "\r\n\r\n") == NULL &&
                            (count = read(fd, reply + used, sizeof reply - 1 - used)) > 0;)
            reply[used += (size_t)count] = '\0';
        target = find_redirect(reply, port);
    }
}
