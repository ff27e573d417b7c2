#include "jail/proxy/podman/workers.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/proxy/podman/filter/owned.h"
#include "jail/proxy/podman/staging.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"

#define WORKERS_MAX 256
#define CLIENT_FD (CHANNEL_FD + 1)

typedef struct {
    Watch channel;
    pid_t pid;
    gint64 started_at;
    unsigned slot; /* or 0 */
} FilterWorker;

static const char *podman_socket;
static GPtrArray *workers;
static GHashTable *told; /* the refusals that the launcher has been sent */
static bool has_swept;

void
workers_init(const char *socket)
{
    podman_socket = socket;
    workers = g_ptr_array_new_with_free_func(g_free);
    told = g_hash_table_new(g_str_hash, g_str_equal);
}

static void
end(FilterWorker *worker, int milliseconds)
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
    answer.fds[0] = control_socket_connect(podman_socket, SOCK_STREAM);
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
        end(worker, 0);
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

static void
on_packet(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            end(watch->owner, 0);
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
    *worker = (FilterWorker){{ends[0], on_packet, worker}, pid, now};
    g_ptr_array_add(workers, worker);
    if (!loop_watch(&worker->channel, EPOLLIN))
        end(worker, 0);
    return false;
}

void
workers_serve(const FilterConf *filter, int client)
{
    if (workers->len < WORKERS_MAX && fork_worker(client)) {
        filter_serve(filter, CLIENT_FD);
        _exit(0);
    }
}

void
workers_end(void)
{
    gint64 deadline = g_get_monotonic_time() + PODMAN_SECONDS * G_TIME_SPAN_SECOND;
    while (workers->len > 0) {
        FilterWorker *worker = workers->pdata[0];
        gint64 left = worker->slot != 0 ? deadline - g_get_monotonic_time() : 0;
        end(worker, (int)(MAX(left, 0) / G_TIME_SPAN_MILLISECOND));
    }
}

bool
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
