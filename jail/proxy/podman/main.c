/* slop-containers: gives a Jail a socket at which Podman's client works, for containers that can do
 * no more than the Jail can.
 *
 * This process, the supervisor, reads nothing from the Jail. For each connection it forks a
 * confined worker, which does; see filter/filter.h. It connects workers to Podman, and prepares the
 * mounts that they ask for; see staging.h. It lasts as long as the Jail, whatever becomes of the
 * launcher, and then removes the containers. The guard waits for that. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/proxy/http/writer.h"
#include "jail/proxy/podman/filter/filter.h"
#include "jail/proxy/podman/filter/service.h"
#include "jail/proxy/podman/staging.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/path.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"
#include "vault/error.h"

#define PING_SECONDS 20
#define WORKERS_MAX 256
#define CLIENT_FD (CHANNEL_FD + 1)

typedef struct {
    Watch channel;
    pid_t pid;
    gint64 started_at;
    unsigned slot; /* or 0 */
} FilterWorker;

static FilterConf filter;
static Watch jail, launcher, signals, listener, pasta;
static bool is_over;
static const char *podman_socket;
static GPtrArray *workers;
static GHashTable *told; /* the refusals that the launcher has been sent */
static bool has_swept;

/* Who wrote the answer. The socket's peer would be systemd, which only listens in its place. */
static bool
ping(Stream *podman, struct ucred *writer)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof *writer)];
    } control = {.space = {0}};
    struct msghdr message = {
        .msg_iov = &(struct iovec){&(char){0}, 1},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (setsockopt(podman->fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0)
        return false;
    http_send_request(podman, http_begin_request("GET", "/_ping", NULL, "d"), NULL);

    errno = ETIMEDOUT;
    if (!stream_await(podman, POLLIN))
        return false;
    errno = EPROTO;
    if (recvmsg(podman->fd, &message, 0) != 1 || control.header.cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(writer, CMSG_DATA(&control.header), sizeof *writer);
    return true;
}

static bool
has_own_users(int process)
{
    struct stat theirs, ours;
    return fstatat(process, "ns/user", &theirs, 0) == 0 && stat("/proc/self/ns/user", &ours) == 0 &&
           theirs.st_ino != ours.st_ino;
}

/* The mount namespace in which the Podman at @socket resolves the sources of mounts; or -1, unless
 * it is this user's own rootless Podman. */
static int
open_podmans_mounts(const char *socket, GError **error)
{
    struct ucred writer;
    g_autoptr(Stream) podman = stream_new(path_connect(socket, SOCK_STREAM), 0, PING_SECONDS);
    if (podman->fd < 0 || !ping(podman, &writer))
        return fail_negative(
            error, "Podman does not answer at %s: %m. Run: systemctl --user restart podman.socket",
            socket);

    g_autofree char *path = g_strdup_printf("/proc/%d", writer.pid);
    g_autofd int process = open(path, O_PATH | O_CLOEXEC);
    int mounts = writer.uid == getuid() && writer.uid != 0 && has_own_users(process)
                     ? openat(process, "ns/mnt", O_RDONLY | O_CLOEXEC)
                     : -1;
    if (mounts < 0)
        fail_with(error,
                  "what answers at %s is not a rootless Podman of yours on this machine. As an "
                  "ordinary user, run: systemctl --user enable --now podman.socket",
                  socket);
    return mounts;
}

static void
end_worker(FilterWorker *worker, int milliseconds)
{
    loop_close(&worker->channel);
    helper_end(&(Helper){worker->pid, -1}, milliseconds);
    staging_settle_slot(worker->slot);
    g_ptr_array_remove_fast(workers, worker);
}

static void
dial(const FilterWorker *worker)
{
    Packet answer = packet_make(PACKET_DIALED, 0);
    answer.fds[0] = path_connect(podman_socket, SOCK_STREAM);
    answer.value = errno;
    channel_send(worker->channel.fd, &answer, false);
    packet_close_fds(&answer);
}

static void
give_slot(FilterWorker *worker, int file)
{
    struct stat status;
    if (worker->slot != 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > 2 * FILTER_BODY_MAX) {
        end_worker(worker, 0);
        return;
    }

    g_autoptr(GError) error = NULL;
    g_autoptr(GString) request = conf_read(file);
    worker->slot = request != NULL ? staging_take_slot(request, worker->started_at, &error) : 0;
    Packet answer = packet_make(PACKET_SLOT, (int)worker->slot);
    g_strlcpy(answer.reason, error != NULL ? error->message : "", sizeof answer.reason);
    channel_send(worker->channel.fd, &answer, false);
}

static void
tell_launcher(const char *reason)
{
    if (g_hash_table_size(told) == DENIALS_MAX || g_hash_table_contains(told, reason))
        return;
    g_hash_table_add(told, g_strdup(reason));

    Packet packet = packet_make(PACKET_DENIED, 0);
    g_strlcpy(packet.reason, reason, sizeof packet.reason);
    channel_send(CHANNEL_FD, &packet, false);
}

/* A worker has read a Jail's bytes, so what it asks is checked again; see filter/supervisor.h. */
static void
on_worker(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            end_worker(watch->owner, 0);
        return;
    }

    if (packet.kind == PACKET_DIAL)
        dial(watch->owner);
    else if (packet.kind == PACKET_SLOT)
        give_slot(watch->owner, packet.fds[0]);
    else if (packet.kind == PACKET_MAY_START)
        channel_tell(watch->fd, PACKET_MAY_START, staging_may_start((unsigned)packet.value));
    else if (packet.kind == PACKET_DENIED)
        tell_launcher(packet.reason);
    else if (packet.kind == PACKET_FINISHED)
        has_swept = true;
    packet_close_fds(&packet);
}

/* It keeps nothing of the supervisor's: no namespace, no lock, and no channel to the launcher. */
static void
confine(pid_t supervisor, int channel, int client)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != supervisor ||
        dup2(channel, CHANNEL_FD) < 0 || dup2(client, CLIENT_FD) < 0 ||
        close_range(CLIENT_FD + 1, ~0U, 0) < 0 || !seccomp_confine(&seccomp_worker))
        _exit(1);
}

/* Returns true in the worker, which then has @client at CLIENT_FD. */
static bool
fork_worker(int client)
{
    int ends[2];
    if (!channel_pair(ends))
        return false;

    pid_t supervisor = getpid();
    gint64 now = g_get_monotonic_time();
    pid_t pid = fork();
    if (pid == 0) {
        confine(supervisor, ends[1], client);
        return true;
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }

    FilterWorker *worker = g_new(FilterWorker, 1);
    *worker = (FilterWorker){{ends[0], on_worker, worker}, pid, now};
    g_ptr_array_add(workers, worker);
    if (!loop_watch(&worker->channel, EPOLLIN))
        end_worker(worker, 0);
    return false;
}

/* Ends them all, but waits for a container that is being created. */
static void
workers_end(void)
{
    gint64 deadline = g_get_monotonic_time() + PODMAN_SECONDS * G_TIME_SPAN_SECOND;
    while (workers->len > 0) {
        FilterWorker *worker = workers->pdata[0];
        gint64 left = worker->slot != 0 ? deadline - g_get_monotonic_time() : 0;
        end_worker(worker, (int)(MAX(left, 0) / G_TIME_SPAN_MILLISECOND));
    }
}

/* Has the containers of @launch removed, and waits. Returns whether none is left. */
static bool
workers_sweep(const char *launch)
{
    has_swept = false;
    if (fork_worker(STDIN_FILENO)) {
        if (owned_remove_all(launch))
            channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
        _exit(0);
    }

    gint64 deadline = g_get_monotonic_time() + PODMAN_SECONDS * G_TIME_SPAN_SECOND;
    while (workers->len > 0 && g_get_monotonic_time() < deadline)
        loop_turn(1000);
    workers_end();
    return has_swept;
}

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
    if (client >= 0 && workers->len < WORKERS_MAX && fork_worker(client)) {
        filter_serve(&filter, CLIENT_FD);
        _exit(0);
    }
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
clear_dead_launches(const char *launch_dir)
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
    if (!staging_init(filter.staging, enter->fds[0], podman, error))
        return false;
    if (filter.has_network) {
        int words = staging_add_network(conf_get(conf, CONF_PASTA), error);
        if (words < 0 || !(loop_add(&pasta, words, on_pasta) || staging_fail(error, "watch pasta")))
            return false;
    }

    g_autofree char *path = g_strconcat(conf_get(conf, CONF_LAUNCH_DIR), LAUNCH_DIR_PODMAN, NULL);
    int fd = path_listen(path, SOCK_STREAM);
    launcher = (Watch){CHANNEL_FD, on_launcher};
    return (loop_add(&listener, fd, on_client) && loop_add(&jail, enter->fds[1], on_end) &&
            loop_add(&signals, catch_signals(), on_end) &&
            loop_watch(&launcher, EPOLLIN | EPOLLONESHOT) &&
            seccomp_confine(&seccomp_supervisor)) ||
           staging_fail(error, "listen");
}

static bool
run(const GString *conf, GError **error)
{
    int podman = open_podmans_mounts(podman_socket, error);
    if (podman < 0 || !(loop_init() || staging_fail(error, "start")))
        return false;
    clear_dead_launches(conf_get(conf, CONF_LAUNCH_DIR));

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
    const GString *conf = conf_receive(PODMAN_CONF_SOCKET);
    signal(SIGPIPE, SIG_IGN);
    json_object_seed(0);

    filter.staging = g_strconcat(conf_get(conf, CONF_LAUNCH_DIR), STAGING_ENDING, NULL);
    filter.launch = launch_of(filter.staging);
    filter.has_network = conf_get(conf, CONF_PASTA) != NULL;
    podman_socket = conf_get(conf, PODMAN_CONF_SOCKET);
    workers = g_ptr_array_new_with_free_func(g_free);
    told = g_hash_table_new(g_str_hash, g_str_equal);

    GError *error = NULL;
    if (!run(conf, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        channel_tell(CHANNEL_FD, PACKET_END, 0); /* in place of PACKET_READY */
    }
    channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
    _exit(error != NULL);
}
