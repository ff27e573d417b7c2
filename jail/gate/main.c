/* slop-gate: enforces the Host Whitelist for one Slop Env, as brief.h tells it to.
 *
 * It is two processes. The child moves into the Jail's network namespace, where it reads the Jail's
 * packets; it cannot open a file or a connection. The parent stays on the host's network as its
 * dialer. Neither holds a secret. They last as long as the Jail, whatever becomes of the launcher,
 * and if either dies, the Jail has no network. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/gate/brief.h"
#include "jail/gate/connection.h"
#include "jail/gate/denials.h"
#include "jail/gate/dialer.h"
#include "jail/gate/gate.h"
#include "jail/gate/listeners.h"
#include "jail/gate/loop.h"
#include "jail/gate/name-server.h"
#include "jail/gate/network.h"
#include "jail/gate/relayed.h"
#include "jail/gate/watcher.h"
#include "jail/seccomp/seccomp.h"

#define LINGER_TURN_MILLISECONDS 2

static _Noreturn void
die(const char *what)
{
    dprintf(STDERR_FILENO, "the Gate cannot %s: %m\n", what);
    _exit(1);
}

static Whitelist *
read_whitelist(const GString *brief)
{
    Whitelist *whitelist = whitelist_new();
    errno = EINVAL;
    for (const char *entry = NULL; (entry = brief_next(brief, BRIEF_ALLOW, entry)) != NULL;)
        if (!whitelist_add(whitelist, entry, NULL))
            die("read the Host Whitelist");
    return whitelist;
}

static void
on_jail_ended(Watch *watch, uint32_t events)
{
    loop_close(watch);
}

static void
on_launcher(Watch *watch, uint32_t events)
{
    Packet packet;
    if (channel_receive(watch->fd, &packet, 0))
        loop_close(watch->owner);
    else if (errno != EAGAIN)
        loop_close(watch);
}

/* A program may write, close and exit, and count on the kernel to deliver. */
static void
linger(const Watch *launcher)
{
    gint64 start = g_get_monotonic_time();
    gint64 last_moved = start;

    for (uint64_t seen = connections_progress(); connections_have_dialer();) {
        if (!loop_turn(0)) {
            if (!connections_are_sending())
                return;
            loop_turn(LINGER_TURN_MILLISECONDS);
        }
        connections_sweep();

        gint64 now = g_get_monotonic_time();
        if (seen != connections_progress())
            last_moved = now;
        seen = connections_progress();
        int idle = launcher->fd >= 0 ? GATE_LINGER_IDLE_SECONDS : GATE_LINGER_ORPHAN_SECONDS;
        if (now - last_moved > idle * G_TIME_SPAN_SECOND ||
            now - start > GATE_LINGER_SECONDS * G_TIME_SPAN_SECOND)
            return;
    }
}

static _Noreturn void
serve_jail(const Whitelist *whitelist, int dialer, bool has_relay)
{
    Packet packet;
    if (!channel_receive(CHANNEL_FD, &packet, -1))
        _exit(0);

    const char *undone = network_enter(packet.fds[0]);
    if (undone != NULL)
        die(undone);
    close(packet.fds[0]);

    Watch jail = {.fd = packet.fds[1], .ready = on_jail_ended};
    Watch launcher = {.fd = CHANNEL_FD, .ready = on_launcher, .owner = &jail};
    if (!loop_init() || !loop_watch(&jail, EPOLLIN) || !loop_watch(&launcher, EPOLLIN) ||
        !connections_init(dialer) || !watcher_init(whitelist) || !name_server_init() ||
        (has_relay && !relayed_init(RELAY_CHANNEL_FD)))
        die("open its sockets");
    denials_init(dialer);
    if (!listeners_init(whitelist))
        die("listen for so many addresses and ranges");
    if (!network_drop_capabilities() || !seccomp_confine(&seccomp_gate))
        die("confine itself");

    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    while (jail.fd >= 0) {
        loop_turn(connections_sweep());
        if (!connections_have_dialer())
            _exit(1);
    }
    linger(&launcher);
    if (connections_cut_unsent())
        channel_tell(launcher.fd, PACKET_CUT, 0);
    channel_tell(launcher.fd, PACKET_FINISHED, denials_untold());
    _exit(0);
}

int
main(void)
{
    const GString *brief = isatty(STDIN_FILENO) ? NULL : brief_read(STDIN_FILENO);
    if (brief == NULL) {
        fputs("slop-gate is started by slop.\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);

    network_raise_file_limit();

    const Whitelist *whitelist = read_whitelist(brief);
    bool has_relay = brief_next(brief, BRIEF_RELAYED, NULL) != NULL;
    int ends[2];
    pid_t child = channel_pair(ends) ? fork() : -1;
    if (child < 0)
        die("start");
    if (child == 0) {
        close(ends[0]);
        serve_jail(whitelist, ends[1], has_relay);
    }

    close(ends[1]);
    close(CHANNEL_FD);
    if (has_relay)
        close(RELAY_CHANNEL_FD);
    dialer_serve(ends[0], whitelist, brief);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    _exit(0);
}
