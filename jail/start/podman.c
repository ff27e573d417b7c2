#include "jail/start/podman.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "jail/proxy/podman/conf.h"
#include "jail/policy/address.h"

/* For a creation that is under way, and then the removal. */
#define FINISH_MILLISECONDS (3 * PODMAN_SECONDS * 1000)

static bool
start_keeper(Containers *containers, GError **error)
{
    HelperStart start = {
        .argv = (const char *[]){containers->program, NULL},
        .input = containers->orders,
        .output = -1,
        .diagnostics = containers->diagnostics,
    };
    lseek(containers->orders, 0, SEEK_SET);
    return helper_start(&containers->keeper, &start, error);
}

bool
containers_start(Containers *containers, const Policy *policy, const JailPrograms *programs,
                 int diagnostics, GError **error)
{
    if (policy->podman == NULL)
        return true;

    g_autoptr(GString) orders = g_string_new(NULL);
    brief_add(orders, ORDER_SOCKET, policy->podman);
    brief_add(orders, ORDER_OWN_POST, policy->post);
    brief_add(orders, ORDER_PASTA, policy->mode == NETWORK_UNRESTRICTED ? programs->pasta : NULL);
    containers->orders = helper_memory_file(orders->str, orders->len, error);
    containers->program = g_build_filename(programs->libexec, "slop-containers", NULL);
    containers->diagnostics = diagnostics;
    if (containers->orders < 0 || !start_keeper(containers, error))
        return false;

    containers->ended = helper_open_pid(containers->keeper.pid);
    return true;
}

void
containers_enter(Containers *containers, int mounts, int init)
{
    if (containers->keeper.pid == 0)
        return;

    containers->mounts = fcntl(mounts, F_DUPFD_CLOEXEC, 0);
    Packet enter = packet_make(PACKET_ENTER, 0);
    enter.fds[0] = mounts;
    enter.fds[1] = init;
    channel_send(containers->keeper.channel, &enter, false);
}

/* Returns whether it left as it should. */
static bool
hear_out(const Helper *keeper, GArray *denials)
{
    channel_tell(keeper->channel, PACKET_EXITED, 0);
    for (Packet packet; channel_receive(keeper->channel, &packet, FINISH_MILLISECONDS);) {
        packet_close_fds(&packet);
        if (packet.kind == PACKET_FINISHED)
            return true;
        if (packet.kind == PACKET_DENIED)
            g_array_append_vals(denials,
                                &(Denial){g_strdup(LOOPBACK_TEXT), 0, g_strdup(packet.reason)}, 1);
    }
    return false;
}

void
containers_finish(Containers *containers, GArray *denials)
{
    bool died = containers->keeper.pid != 0 && !hear_out(&containers->keeper, denials);
    helper_end(&containers->keeper, 0);

    /* A keeper starts by removing what a dead one has left. */
    if (died) {
        dprintf(containers->diagnostics,
                "the Podman filter died, and the Jail could not reach Podman from then on.\n");
        if (start_keeper(containers, NULL))
            helper_end(&containers->keeper, FINISH_MILLISECONDS);
    }
    g_clear_fd(&containers->keeper.channel, NULL);
    g_clear_fd(&containers->ended, NULL);
    g_clear_fd(&containers->mounts, NULL);
    g_clear_fd(&containers->orders, NULL);
    g_clear_pointer(&containers->program, g_free);
}
