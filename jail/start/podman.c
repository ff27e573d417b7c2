#include "jail/start/podman.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/policy/address.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"

/* For a creation that is under way, and then the removal. */
#define FINISH_MILLISECONDS (3 * PODMAN_SECONDS * 1000)

static bool
start_supervisor(Containers *containers, GError **error)
{
    HelperStart start = {
        .argv = (const char *[]){containers->program, NULL},
        .input = containers->conf,
        .output = -1,
        .diagnostics = containers->diagnostics,
    };
    lseek(containers->conf, 0, SEEK_SET);
    return helper_start(&containers->supervisor, &start, error);
}

bool
containers_start(Containers *containers, const Policy *policy, const JailPrograms *programs,
                 int diagnostics, GError **error)
{
    if (policy->podman == NULL)
        return true;

    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, PODMAN_CONF_SOCKET, policy->podman);
    conf_add(conf, CONF_LAUNCH_DIR, policy->launch_dir);
    conf_add(conf, CONF_PASTA, policy->mode == NETWORK_UNRESTRICTED ? programs->pasta : NULL);
    containers->conf = helper_memory_file(conf->str, conf->len, error);
    containers->program = g_build_filename(programs->libexec, "slop-containers", NULL);
    containers->diagnostics = diagnostics;
    if (containers->conf < 0 || !start_supervisor(containers, error))
        return false;

    containers->ended = helper_open_pid(containers->supervisor.pid);
    return true;
}

void
containers_enter(Containers *containers, int mounts, int init)
{
    if (containers->supervisor.pid == 0)
        return;

    containers->mounts = fcntl(mounts, F_DUPFD_CLOEXEC, 0);
    Packet enter = packet_make(PACKET_ENTER, 0);
    enter.fds[0] = mounts;
    enter.fds[1] = init;
    channel_send(containers->supervisor.channel, &enter, false);
}

/* Returns whether it left as it should. */
static bool
hear_out(const Helper *supervisor, GArray *denials)
{
    channel_tell(supervisor->channel, PACKET_EXITED, 0);
    for (Packet packet; channel_receive(supervisor->channel, &packet, FINISH_MILLISECONDS);) {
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
    bool died = containers->supervisor.pid != 0 && !hear_out(&containers->supervisor, denials);
    helper_end(&containers->supervisor, 0);

    /* A supervisor starts by removing what a dead one has left. */
    if (died) {
        dprintf(containers->diagnostics,
                "the Podman filter died, and the Jail could not reach Podman from then on.\n");
        if (start_supervisor(containers, NULL))
            helper_end(&containers->supervisor, FINISH_MILLISECONDS);
    }
    g_clear_fd(&containers->supervisor.channel, NULL);
    g_clear_fd(&containers->ended, NULL);
    g_clear_fd(&containers->mounts, NULL);
    g_clear_fd(&containers->conf, NULL);
    g_clear_pointer(&containers->program, g_free);
}
