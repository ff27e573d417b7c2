#include "broker/client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/sys/path.h"

#define ANSWER_SECONDS 15
#define BROKER_IS_OLDER 1 /* an error code */
#define RETRY_MICROSECONDS 2000
#define START_REPORT_MAX 8192
#define START_TRIES 10 /* a broker may be killed as it starts */
#define NUDGE_RETRIES 250

#define fail_absent(error, ...)                                                                    \
    (g_set_error(error, BROKER_ERROR, BROKER_IS_ABSENT, __VA_ARGS__), give_false())

static struct {
    bool is_on;
    int fd;
} dry = {.fd = -1};

static bool
refuse_silence(const BrokerPaths *paths, GError **error)
{
    return fail_absent(error,
                       "the broker did not answer within %d seconds. See %s/" BROKER_LOG
                       ", and end slop-broker if it hangs.",
                       ANSWER_SECONDS, paths->state);
}

/* A connection, or -1 if no broker listens. */
static int
try_connect(const BrokerPaths *paths)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_SOCKET, NULL);
    return path_connect(path, SOCK_STREAM);
}

/* Sets @reply, or leaves it NULL if @fd is -1, or if the broker left without an answer. */
static bool
converse(const BrokerPaths *paths, int fd, const Message *request, gint64 deadline, Message **reply,
         GError **error)
{
    if (fd < 0)
        return true;
    if (!wire_peer_is_self(fd))
        return fail_with(error,
                         "the broker at %s/" BROKER_SOCKET
                         " belongs to another user. Check that HOME "
                         "and XDG_STATE_HOME are your own.",
                         paths->state);

    g_autoptr(Message) answer = NULL;
    TransferResult result = wire_send(fd, request, deadline);
    if (result != TRANSFER_AGAIN) /* a refusal may have come before the whole request was sent */
        result = wire_receive(fd, WIRE_REPLY_MAX, deadline, &answer);
    if (result == TRANSFER_AGAIN)
        return refuse_silence(paths, error);
    if (result == TRANSFER_CUT)
        return true;

    const char *refusal = answer != NULL
                              ? message_text(answer, "error")
                              : "the broker's answer is malformed. Run: slop broker stop";
    if (refusal != NULL) {
        if (answer != NULL && answer->version < WIRE_VERSION)
            g_set_error_literal(error, BROKER_ERROR, BROKER_IS_OLDER, refusal);
        else if (answer != NULL && json_is_true(json_object_get(answer->body, "locked")))
            g_set_error_literal(error, VAULT_ERROR, VAULT_LOCKED, refusal);
        else
            fail_with(error, "%s", refusal);
        return false;
    }
    *reply = g_steal_pointer(&answer);
    return true;
}

static bool
try_ask(const BrokerPaths *paths, const Message *request, gint64 deadline, Message **reply,
        GError **error)
{
    g_autofd int fd = try_connect(paths);
    return converse(paths, fd, request, deadline, reply, error);
}

void
broker_set_dry(bool is_dry)
{
    dry.is_on = is_dry;
}

/* The connection lasts as long as this process. */
static int
connect_to_dry(const BrokerPaths *paths)
{
    const char *argv[] = {paths->program,   BROKER_DRY,       paths->state,  paths->runtime,
                          paths->vault_key, paths->inspector, paths->prober, NULL};
    int ends[2];
    if (dry.fd >= 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return dry.fd;

    g_spawn_async_with_pipes_and_fds(
        "/", argv, (const char *[]){NULL}, G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
        NULL, NULL, ends[1], -1, -1, NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL);
    close(ends[1]);
    return dry.fd = ends[0];
}

/* Sets @lock to the broker's lock, held, or to -1 if a broker or its starter holds it. */
static bool
try_lock(const BrokerPaths *paths, int *lock, GError **error)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_LOCK, NULL);
    g_autofd int fd = g_mkdir_with_parents(paths->state, 0700) < 0
                          ? -1
                          : open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    bool won = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (!won && errno != EWOULDBLOCK) {
        const char *advice =
            errno == ENOSPC || errno == EDQUOT ? "Free some space there" : "Make it writable";
        return fail_absent(error, "cannot lock %s: %m. %s, or set XDG_STATE_HOME.", path, advice);
    }
    *lock = won ? g_steal_fd(&fd) : -1;
    return true;
}

static void
leave_session(void *unused)
{
    setsid();
}

/* Counts in @deaths a broker that dies without a word, which is an error only the last time. */
static bool
start(const BrokerPaths *paths, int lock, gint64 deadline, int *deaths, GError **error)
{
    const char *argv[] = {
        paths->program, paths->state, paths->runtime, paths->vault_key, paths->inspector,
        paths->prober,  NULL};
    const char *environment[] = {NULL};
    const int lock_target = BROKER_LOCK_FD;
    g_autofd int output = -1;
    if (!g_spawn_async_with_pipes_and_fds("/", argv, environment, G_SPAWN_STDERR_TO_DEV_NULL,
                                          leave_session, NULL, -1, -1, -1, &lock, &lock_target, 1,
                                          NULL, NULL, &output, NULL, error)) {
        g_prefix_error(error, "cannot start the broker; install slop again: ");
        return false;
    }

    char report[START_REPORT_MAX] = "";
    if (!wire_wait(output, POLLIN, deadline))
        return refuse_silence(paths, error);
    if (read(output, report, sizeof report - 1) <= 0)
        return ++*deaths < START_TRIES ||
               fail_absent(error, "the broker died as it started. See %s/" BROKER_LOG ".",
                           paths->state);
    return g_str_equal(report, BROKER_READY) || fail_absent(error, "%s", report);
}

/* A broker is coming or going; or its runtime directory was unmounted or moved, of which the kernel
 * tells it nothing. Any removal beside its lock has it look at its files, and leave if one is
 * gone. */
static void
wait_for_lock(const BrokerPaths *paths, int *retries)
{
    g_usleep(RETRY_MICROSECONDS);
    if (++*retries % NUDGE_RETRIES != 0)
        return;

    g_autofree char *socket = g_build_filename(paths->state, BROKER_SOCKET, NULL);
    g_autofree char *nudge = g_strconcat(socket, ".nudge", NULL);
    if (access(socket, F_OK) < 0 && (mknod(nudge, S_IFREG | 0600, 0) == 0 || errno == EEXIST))
        unlink(nudge);
}

Message *
broker_ask(const BrokerPaths *paths, const Message *request, GError **error)
{
    /* If it cannot read the registry, the real broker mends that or says why. */
    Message *dry_reply = NULL;
    if (dry.is_on && (!converse(paths, connect_to_dry(paths), request,
                                wire_deadline(ANSWER_SECONDS), &dry_reply, error) ||
                      dry_reply != NULL))
        return dry_reply;

    int deaths = 0;
    int retries = 0;
    for (gint64 deadline = wire_deadline(ANSWER_SECONDS); g_get_monotonic_time() < deadline;) {
        Message *reply = NULL;
        g_autoptr(GError) refusal = NULL;
        try_ask(paths, request, deadline, &reply, &refusal);
        if (reply != NULL)
            return reply;

        /* After an upgrade. Its Leases and live logins pass to the next broker. */
        bool was_running;
        if (g_error_matches(refusal, BROKER_ERROR, BROKER_IS_OLDER)) {
            if (!broker_stop(paths, &was_running, error))
                return NULL;
        } else if (refusal != NULL) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return NULL;
        }

        g_autofd int lock = -1;
        if (!try_lock(paths, &lock, error) ||
            (lock >= 0 && !start(paths, lock, deadline, &deaths, error)))
            return NULL;
        if (lock < 0)
            wait_for_lock(paths, &retries);
    }
    refuse_silence(paths, error);
    return NULL;
}

Message *
broker_ask_json(const BrokerPaths *paths, json_t *body, GError **error)
{
    g_autoptr(Message) request = message_new(body);
    return broker_ask(paths, request, error);
}

bool
broker_status(const BrokerPaths *paths, Message **reply, GError **error)
{
    g_autoptr(Message) request = message_new(json_pack("{ss}", "op", "status"));
    *reply = NULL;
    return try_ask(paths, request, wire_deadline(ANSWER_SECONDS), reply, error);
}

bool
broker_stop(const BrokerPaths *paths, bool *was_running, GError **error)
{
    g_autoptr(Message) request = message_new(json_pack("{ss}", "op", "stop"));
    int retries = 0;
    *was_running = false;
    if (access(paths->state, F_OK) < 0 && errno == ENOENT)
        return true;

    /* A running launch starts the next broker at once, which is not asked to stop too. */
    for (gint64 deadline = wire_deadline(ANSWER_SECONDS); g_get_monotonic_time() < deadline;) {
        g_autoptr(Message) reply = NULL;
        g_autofd int lock = -1;
        g_autofd int successor = *was_running ? try_connect(paths) : -1;
        if (successor >= 0)
            return true;
        if ((!*was_running && !try_ask(paths, request, deadline, &reply, error)) ||
            !try_lock(paths, &lock, error))
            return false;
        *was_running |= reply != NULL;
        if (lock >= 0)
            return true;
        wait_for_lock(paths, &retries);
    }
    return refuse_silence(paths, error);
}
