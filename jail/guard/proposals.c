#include "jail/guard/proposals.h"

#include <string.h>
#include <sys/socket.h>

#include "jail/channel.h"
#include "jail/gate/loop.h"

#include "jail/guard/git-config.h"
#include "jail/guard/git-directory.h"
#include "jail/guard/host.h"

#define CLIENTS_MAX 16 /* then the oldest makes room */

static Watch server;
static Watch clients[CLIENTS_MAX];

static void
on_proposal(Watch *client, uint32_t events)
{
    Packet packet;
    if (channel_receive(client->fd, &packet, 0)) {
        g_autoptr(GString) text = host_read_fd(packet.fds[1], GIT_CONFIG_SIZE_MAX);
        g_autofree char *refused =
            text != NULL ? git_directory_propose(packet.fds[0], text) : g_strdup("this file");
        g_autofree char *answer =
            refused == NULL
                ? g_strdup(PROPOSAL_TAKEN)
                : g_strdup_printf(
                      "[slop] BLOCKED: %.200s cannot be changed from a Jail, since git outside it might run a program for it. Pass it with `git -c`, or ask the user.\n",
                      refused);
        send(client->fd, answer, strlen(answer), MSG_DONTWAIT | MSG_NOSIGNAL);
        packet_close_fds(&packet);
    }
    loop_close(client);
}

static void
on_connection(Watch *watch, uint32_t events)
{
    static unsigned count;
    Watch *client = &clients[count++ % CLIENTS_MAX];
    if (client->ready != NULL)
        loop_close(client);
    *client = (Watch){accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), on_proposal};
    loop_watch(client, EPOLLIN);
}

bool
proposals_init(int listener)
{
    server = (Watch){listener, on_connection};
    return server.fd >= 0 && loop_watch(&server, EPOLLIN);
}
