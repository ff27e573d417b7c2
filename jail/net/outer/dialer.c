#include "jail/net/outer/dialer.h"

#include <errno.h>
#include <sys/socket.h>

#include "jail/net/gate.h"
#include "jail/net/outer/proxy.h"
#include "jail/net/outer/refresh-lock.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/conf.h"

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
static Proxy proxy;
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
    proxy = (Proxy){conf_get(conf, CONF_PROXY_HOST),
                    (uint16_t)conf_to_number(conf_get(conf, CONF_PROXY_PORT)),
                    conf_get(conf, CONF_NO_PROXY), PROXY_CREDENTIAL_FD};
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
        return (Reached){.fd = control_socket_connect(conf_get(conf, CONF_SSH_AGENT), SOCK_STREAM)};
    if (job->reach != REACH_LOCAL && proxy_is_for(&proxy, host, port))
        return proxy_connect(&proxy, host, port, job->reach);
    return reach_connect(host, port, job->reach);
}

static void
answer(const Job *job)
{
    RefreshLock refresh;
    bool refreshes = g_strcmp0(job->request.text, conf_get(conf, CONF_REFRESH_HOST)) == 0;
    bool is_stale = refreshes && !refresh_lock_take(&refresh, conf_get(conf, CONF_REFRESH_LOCK),
                                                    conf_get(conf, CONF_REFRESH_FILE));
    Reached reached = is_stale ? (Reached){.fd = -1} : dial(job);

    Packet reply = packet_make(PACKET_DIALED, *reached.refusal != '\0' ? EPERM : 0);
    reply.id = job->request.id;
    reply.fds[0] = reached.fd;
    g_strlcpy(reply.reason, reached.refusal, sizeof reply.reason);
    deliver(&reply);
    if (refreshes)
        refresh_lock_release(&refresh, reached.fd >= 0);
}

/* The next job of @queue, or NULL once this thread has left it. */
static Job *
next_job(HostQueue *queue)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    (void)locked;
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
    for (Job *job; (job = next_job(queue)) != NULL; g_free(job))
        answer(job);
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
