/* slop-git.so: loaded into git inside a Jail, where it turns the rename of a locked config into a
 * proposal; see proposals.h. It guards nothing: without it the rename just fails. It asks little of
 * the C library, since git may come with another than slop was built for. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "jail/channel.h"

#include "jail/guard/proposals.h"

#define PATIENCE_SECONDS 90 /* the guard may be in a scan */

static bool
propose(const char *draft, const char *config)
{
    const struct sockaddr_un guard = PROPOSAL_ADDRESS;
    Packet packet = packet_make(PACKET_PROPOSAL, 0);
    packet.fds[0] = open(config, O_PATH | O_CLOEXEC);
    packet.fds[1] = open(draft, O_RDONLY | O_CLOEXEC);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS},
               sizeof(struct timeval));

    char answer[PROPOSAL_ANSWER_MAX] = "";
    if (connect(fd, (const struct sockaddr *)&guard, sizeof guard) == 0 &&
        channel_send(fd, &packet, true))
        TEMP_FAILURE_RETRY(recv(fd, answer, sizeof answer - 1, 0));
    packet_close_fds(&packet);
    close(fd);

    bool taken = strcmp(answer, PROPOSAL_TAKEN) == 0;
    if (!taken)
        fputs(answer, stderr);
    return taken;
}

__attribute__((visibility("default"))) int
rename(const char *from,
       const char *to) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    int result = renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (result == 0 || errno != EBUSY)
        return result;

    const char *name = strrchr(to, '/') != NULL ? strrchr(to, '/') + 1 : to;
    if (strncmp(name, "config", strlen("config")) == 0 && propose(from, to))
        return unlink(from);
    errno = EBUSY;
    return -1;
}
