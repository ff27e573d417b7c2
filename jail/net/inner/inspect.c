#include "jail/net/inner/inspect.h"

#include <errno.h>
#include <sys/socket.h>

#include "jail/net/inner/hello.h"
#include "jail/net/inner/logging.h"

#define HTTPS_PORT 443

/* From the SSH agent protocol. A message is a length of four bytes, and then its type. */
#define SSH_HEADER_SIZE 5
enum {
    SSH_FAILURE = 5,
    SSH_LIST = 11,
    SSH_SIGN = 13,
    SSH_EXTENSION = 27
};

/* At the end of the stream, or on an error, the caller's own read finds out. */
static Inspection
without_bytes(ssize_t count)
{
    return count < 0 && errno == EAGAIN ? (Inspection){INSPECT_WAIT}
                                        : (Inspection){INSPECT_DROP, INSPECT_ALL};
}

Inspection
inspect_tls(int fd, const char *host, uint16_t port)
{
    static uint8_t bytes[HELLO_SIZE_MAX];
    ssize_t count = recv(fd, bytes, sizeof bytes, MSG_PEEK);
    if (count <= 0)
        return without_bytes(count);

    char name[HELLO_NAME_SIZE];
    Hello hello = hello_read(bytes, (size_t)count, port == HTTPS_PORT, name);
    if (hello == HELLO_PARTIAL)
        return (Inspection){INSPECT_WAIT};
    if (hello == HELLO_NONE || (hello == HELLO_NAMED && g_str_equal(name, host)))
        return (Inspection){INSPECT_PASS, INSPECT_ALL};

    g_autofree char *reason = hello == HELLO_NAMED ? g_strconcat("its TLS hello names ", name, NULL)
                                                   : g_strdup("its TLS hello is malformed");
    logging_deny(host, port, reason);
    return (Inspection){INSPECT_REFUSE};
}

Inspection
inspect_ssh_agent(int fd, const char *host, uint16_t port)
{
    uint8_t header[SSH_HEADER_SIZE];
    ssize_t count = recv(fd, header, sizeof header, MSG_PEEK);
    if (count <= 0)
        return without_bytes(count);
    if (count < SSH_HEADER_SIZE)
        return (Inspection){INSPECT_WAIT};

    uint32_t length = (uint32_t)header[0] << 24 | header[1] << 16 | header[2] << 8 | header[3];
    uint8_t type = header[4];
    if (length == 0 || length > SSH_MESSAGE_SIZE_MAX)
        return (Inspection){INSPECT_REFUSE};
    if (type == SSH_LIST || type == SSH_SIGN)
        return (Inspection){INSPECT_PASS, sizeof length + length};

    if (type != SSH_EXTENSION) /* ssh offers one at every login, and does without */
        logging_deny(host, port, "it only lists keys and signs");
    static const uint8_t failure[] = {0, 0, 0, 1, SSH_FAILURE};
    bool told = send(fd, failure, sizeof failure, 0) == (ssize_t)sizeof failure;
    return (Inspection){told ? INSPECT_DROP : INSPECT_REFUSE, sizeof length + length};
}
