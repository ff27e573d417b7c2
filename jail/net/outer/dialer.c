#include "jail/net/outer/dialer.h"

#include <errno.h>
#include <sys/socket.h>

#include "jail/net/inner/connection.h"
#include "jail/net/outer/proxy.h"
#include "jail/net/outer/refresh-lock.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/conf.h"

typedef struct {
    Packet request;
    Reach reach;
    gint64 deadline;
} Job;

/* The jobs for one host and port. */
typedef struct {
    char *key;
    GQueue waiting;
    unsigned threads;
} Line;

static int channel = -1;
static const char *ssh_agent;
static TurnRule turns;
static Proxy proxy;
static GThreadPool *dialers;
static GThreadPool *sender;
static int unanswered;

static GMutex lock; /* of the lines */
static GHashTable *lines;

void
dialer_init(const GString *conf, int inner)
{
    channel = inner;
    ssh_agent = conf_get(conf, CONF_SSH_AGENT);
    turns = (TurnRule){conf_get(conf, CONF_REFRESH_HOST), conf_get(conf, CONF_REFRESH_LOCK),
                       conf_get(conf, CONF_REFRESH_FILE)};
    proxy = (Proxy){conf_get(conf, CONF_PROXY_HOST),
                    (uint16_t)conf_to_number(conf_get(conf, CONF_PROXY_PORT)),
                    conf_get(conf, CONF_NO_PROXY), PROXY_CREDENTIAL_FD};
    lines = g_hash_table_new(g_str_hash, g_str_equal);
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
        return (Reached){.fd = control_socket_connect(ssh_agent, SOCK_STREAM)};
    if (job->reach != REACH_LOCAL && proxy_is_for(&proxy, host, port))
        return proxy_connect(&proxy, host, port, job->reach);
    return reach_connect(host, port, job->reach);
}

static void
answer(const Job *job)
{
    Turn turn;
    bool in_turns = g_strcmp0(job->request.text, turns.host) == 0;
    Reached reached = in_turns && !turn_take(&turn, &turns) ? (Reached){.fd = -1} : dial(job);

    Packet reply = packet_make(PACKET_DIALED, *reached.refusal != '\0' ? EPERM : 0);
    reply.id = job->request.id;
    reply.fds[0] = reached.fd;
    g_strlcpy(reply.reason, reached.refusal, sizeof reply.reason);
    deliver(&reply);
    if (in_turns)
        turn_end(&turn, &turns, reached.fd >= 0);
}

/* The next job of @line, or NULL once this thread has left it. */
static Job *
next_job(Line *line)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    (void)locked;
    Job *job = g_queue_pop_head(&line->waiting);
    if (job == NULL && --line->threads == 0) {
        g_hash_table_remove(lines, line->key);
        g_free(line->key);
        g_free(line);
    }
    return job;
}

static void
work(void *line, void *unused)
{
    for (Job *job; (job = next_job(line)) != NULL; g_free(job))
        answer(job);
}

void
dialer_start(const Packet *request, Reach reach)
{
    if (dialers == NULL)
        dialers = g_thread_pool_new(work, NULL, DIALS_MAX, FALSE, NULL);

    Job job = {*request, reach, g_get_monotonic_time() + DIAL_QUEUE_SECONDS * G_TIME_SPAN_SECOND};
    g_autofree char *key = g_strdup_printf("%s %d", request->text, request->value);
    g_mutex_lock(&lock);
    Line *line = g_hash_table_lookup(lines, key);
    if (line == NULL) {
        line = g_new0(Line, 1);
        line->key = g_steal_pointer(&key);
        g_hash_table_insert(lines, line->key, line);
    }
    g_queue_push_tail(&line->waiting, g_memdup2(&job, sizeof job));
    bool needs_thread = line->threads < DIALS_PER_HOST_MAX;
    line->threads += needs_thread;
    g_mutex_unlock(&lock);

    if (needs_thread)
        g_thread_pool_push(dialers, line, NULL);
}
