/* slop-containers: gives a Jail a socket at which Podman's client works, for containers that can do
 * no more than the Jail can. conf.h says what it is told.
 *
 * This process, the supervisor, reads nothing from the Jail. For each connection it forks a
 * confined worker, which does; see filter/filter.h. It connects workers to Podman, and prepares the
 * mounts that they ask for; see staging.h. It lasts as long as the Jail, whatever becomes of the
 * launcher, and then removes the containers. The guard waits for that. */
#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/podman.h"
#include "jail/proxy/podman/slots.h"
#include "jail/proxy/podman/uplink.h"
#include "jail/proxy/podman/workers.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/seccomp/seccomp.h"

static Filter filter;
static Watch jail, launcher, signals, listener, pasta;
static bool is_over;

static void
on_end(Watch *watch, uint32_t events)
{
    is_over = true;
}

/* Its channel stays open, for the last word. */
static void
on_launcher(Watch *watch, uint32_t events)
{
    Packet packet;
    if (channel_receive(watch->fd, &packet, 0))
        is_over = true;
}

static void
on_pasta(Watch *watch, uint32_t events)
{
    char words[PIPE_BUF];
    if (read(watch->fd, words, sizeof words) <= 0)
        loop_close(watch);
}

static void
on_client(Watch *watch, uint32_t events)
{
    g_autofd int client = accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client >= 0 && workers_count() < WORKERS_MAX)
        workers_serve(&filter, client);
}

static char *
launch_of(const char *staging)
{
    char *name = g_path_get_basename(staging);
    name[strlen(name) - strlen(STAGING_ENDING)] = '\0';
    return name;
}

/* If Podman is away, the staging directory stays, and a later launch tries again. */
static void
clear(const char *staging)
{
    g_autofree char *launch = launch_of(staging);
    if (workers_sweep(launch))
        rmdir(staging);
    else
        dprintf(STDERR_FILENO,
                "Podman did not remove a launch's containers. Run: podman rm -f -v --filter "
                "label=" OWNED_LAUNCH "=%s\n",
                launch);
}

static void
clear_after_the_dead(const char *launch_dir)
{
    g_autofree char *folder = g_path_get_dirname(launch_dir);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *staging = g_build_filename(folder, name, NULL);
        g_autofd int lock =
            g_str_has_suffix(name, STAGING_ENDING) ? staging_take_over(staging) : -1;
        if (lock >= 0)
            clear(staging);
    }
}

static bool
connect_uplink(const char *program, int podman, GError **error)
{
    g_autofree char *path = g_build_filename(filter.staging, STAGING_NETWORK, NULL);
    pasta = (Watch){uplink_start(program, path, podman, error), on_pasta};
    return pasta.fd >= 0 && (loop_watch(&pasta, EPOLLIN) || errand_fail(error, "watch pasta"));
}

static int
catch_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* The Jail's namespace is never closed: its masks would go with it, and a container may hold a
 * descriptor from there. */
static bool
open_for_jail(const GString *conf, const Packet *enter, int podman, GError **error)
{
    Staging *staging = staging_new(filter.staging, enter->fds[0], podman, error);
    if (staging == NULL ||
        (filter.has_network && !connect_uplink(conf_get(conf, CONF_PASTA), podman, error)))
        return false;
    slots_init(staging);

    const char *launch_dir = conf_get(conf, CONF_LAUNCH_DIR);
    jail = (Watch){enter->fds[1], on_end};
    launcher = (Watch){CHANNEL_FD, on_launcher};
    signals = (Watch){catch_signals(), on_end};
    listener =
        (Watch){control_socket_listen(launch_dir, LAUNCH_DIR_PODMAN, SOCK_STREAM), on_client};
    return (listener.fd >= 0 && loop_watch(&listener, EPOLLIN) && loop_watch(&jail, EPOLLIN) &&
            loop_watch(&signals, EPOLLIN) && loop_watch(&launcher, EPOLLIN | EPOLLONESHOT) &&
            seccomp_confine(&seccomp_supervisor)) ||
           errand_fail(error, "listen");
}

static bool
run(const GString *conf, GError **error)
{
    int podman = podman_open_mounts(conf_get(conf, PODMAN_CONF_SOCKET), error);
    if (podman < 0 || !(loop_init() || errand_fail(error, "start")))
        return false;
    clear_after_the_dead(conf_get(conf, CONF_LAUNCH_DIR));

    Packet enter;
    if (!channel_receive(CHANNEL_FD, &enter, -1) || enter.kind != PACKET_ENTER)
        return true;
    if (!open_for_jail(conf, &enter, podman, error)) {
        rmdir(filter.staging);
        return false;
    }

    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    while (!is_over)
        loop_turn(-1);
    loop_close(&listener);
    loop_close(&jail);
    loop_close(&signals);
    workers_end();
    clear(filter.staging);
    return true;
}

int
main(void)
{
    const GString *conf = isatty(STDIN_FILENO) ? NULL : conf_read(STDIN_FILENO);
    if (conf == NULL || conf_get(conf, PODMAN_CONF_SOCKET) == NULL) {
        fputs("slop-containers is started by slop.\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    json_object_seed(0);

    filter.staging = g_strconcat(conf_get(conf, CONF_LAUNCH_DIR), STAGING_ENDING, NULL);
    filter.launch = launch_of(filter.staging);
    filter.has_network = conf_get(conf, CONF_PASTA) != NULL;
    workers_init(conf_get(conf, PODMAN_CONF_SOCKET));

    GError *error = NULL;
    if (!run(conf, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        channel_tell(CHANNEL_FD, PACKET_END, 0); /* in place of PACKET_READY */
    }
    channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
    _exit(error != NULL);
}
