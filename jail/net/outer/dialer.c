#include "jail/net/outer/dialer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "jail/net/gate.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"

#define REFRESH_SECONDS 10 /* for which the refresh lock is held, if the file does not change */
#define REFRESH_POLL_MICROSECONDS 10000
#define REFRESH_POLLS (REFRESH_SECONDS * G_USEC_PER_SEC / REFRESH_POLL_MICROSECONDS)

typedef struct {
    Packet request;
    ReachLimit reach;
    gint64 deadline;
} Job;

/* The jobs for one host and port. */
typedef struct {
    char *key;
    GQueue waiting;
    unsigned threads;
} HostQueue;

static int channel = -1;
static const GString *conf;
static const char *refresh_host;
static GThreadPool *dialers;
static GThreadPool *sender;
static int unanswered;

static GMutex lock; /* of the queues */
static GHashTable *queues;

void
dialer_init(const GString *given, int inner)
{
    conf = given;
    channel = inner;
    refresh_host = conf_get(conf, CONF_REFRESH_HOST);
    queues = g_hash_table_new(g_str_hash, g_str_equal);
}

bool
dialer_admit(void)
{
    return g_atomic_int_add(&unanswered, 1) <= CONNECTIONS_MAX;
}

static void
deliver(Packet *packet)
{
    if (packet->kind == PACKET_DIALED)
        g_atomic_int_add(&unanswered, -1);
    channel_send(channel, packet, true);
    packet_close_fds(packet);
}

static void
deliver_queued(void *packet, void *unused)
{
    deliver(packet);
    g_free(packet);
}

/* Were both halves to wait for room in the channel, neither would read. */
void
dialer_send(const Packet *packet)
{
    if (sender == NULL)
        sender = g_thread_pool_new(deliver_queued, NULL, 1, FALSE, NULL);
    g_thread_pool_push(sender, g_memdup2(packet, sizeof *packet), NULL);
}

void
dialer_refuse(const Packet *request)
{
    Packet reply = packet_make(PACKET_DIALED, EPERM);
    reply.id = request->id;
    dialer_send(&reply);
}

static Reached
dial(const Job *job)
{
    const char *host = job->request.text;
    uint16_t port = (uint16_t)job->request.value;
    if (g_get_monotonic_time() > job->deadline)
        return (Reached){.fd = -1};
    if (g_str_equal(host, SSH_AGENT_HOST))
        return (Reached){.fd = path_connect(conf_get(conf, CONF_SSH_AGENT), SOCK_STREAM)};
    return reach_connect(host, port, job->reach);
}

/* Returns whether there is a connection. */
static bool
answer(const Job *job, Reached reached)
{
    Packet reply = packet_make(PACKET_DIALED, *reached.refusal != '\0' ? EPERM : 0);
    reply.id = job->request.id;
    reply.fds[0] = reached.fd;
    g_strlcpy(reply.reason, reached.refusal, sizeof reply.reason);
    deliver(&reply);
    return reached.fd >= 0;
}

static bool
has_changed(const char *file, const struct stat *before)
{
    struct stat now = {0};
    lstat(file, &now);
    return now.st_ino != before->st_ino || now.st_size != before->st_size ||
           now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != before->st_mtim.tv_nsec;
}

/* Of the launches that share a login's file, one at a time connects to the host that refreshes it.
 * A refresh token is good once, and a provider that sees it twice may end the login. So the others
 * wait, and are refused once the file has changed, since what they were about to send is stale.
 * No Jail can reach the lock. Where it cannot be had, the connection is made as without slop. */
static void
answer_under_refresh_lock(const Job *job)
{
    const char *file = conf_get(conf, CONF_REFRESH_FILE);
    g_autofd int fd =
        open(conf_get(conf, CONF_REFRESH_LOCK), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct stat before = {0};
    lstat(file, &before);
    for (int left = 2 * REFRESH_POLLS; fd >= 0 && left > 0; left--) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0)
            break;
        g_usleep(REFRESH_POLL_MICROSECONDS);
    }

    bool connected = answer(job, has_changed(file, &before) ? (Reached){.fd = -1} : dial(job));
    for (int left = REFRESH_POLLS; connected && left > 0 && !has_changed(file, &before); left--)
        g_usleep(REFRESH_POLL_MICROSECONDS);
}

/* The next job of @queue, or NULL once this thread has left it. */
static Job *
next_job(HostQueue *queue)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    Job *job = g_queue_pop_head(&queue->waiting);
    if (job == NULL && --queue->threads == 0) {
        g_hash_table_remove(queues, queue->key);
        g_free(queue->key);
        g_free(queue);
    }
    return job;
}

static void
work(void *queue, void *unused)
{
    for (Job *job; (job = next_job(queue)) != NULL; g_free(job)) {
        if (g_strcmp0(job->request.text, refresh_host) == 0)
            answer_under_refresh_lock(job);
        else
            answer(job, dial(job));
    }
}

void
dialer_start(const Packet *request, ReachLimit reach)
{
    if (dialers == NULL)
        dialers = g_thread_pool_new(work, NULL, DIALS_MAX, FALSE, NULL);

    Job job = {*request, reach, g_get_monotonic_time() + DIAL_QUEUE_SECONDS * G_TIME_SPAN_SECOND};
    g_autofree char *key = g_strdup_printf("%s %d", request->text, request->value);
    g_mutex_lock(&lock);
    HostQueue *queue = g_hash_table_lookup(queues, key);
    if (queue == NULL) {
        queue = g_new0(HostQueue, 1);
        queue->key = g_steal_pointer(&key);
        g_hash_table_insert(queues, queue->key, queue);
    }
    g_queue_push_tail(&queue->waiting, g_memdup2(&job, sizeof job));
    bool needs_thread = queue->threads < DIALS_PER_HOST_MAX;
    queue->threads += needs_thread;
    g_mutex_unlock(&lock);

    if (needs_thread)
        g_thread_pool_push(dialers, queue, NULL);
}
