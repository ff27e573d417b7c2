/* slop-broker: one for each user, started by slop as paths.h describes. It accepts only the user's
 * own processes, gives each a bounded time for one request, and leaves once nothing has needed it
 * for a while.
 *
 * A dry broker serves one dry run, and changes nothing on any disk. It is started with BROKER_DRY
 * before the usual arguments, and takes one request after another on its standard input, a socket,
 * until that closes. */
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/requests.h"
#include "broker/runtime.h"
#include "jail/sys/path.h"
#include "jail/sys/seccomp/seccomp.h"

#define CLIENTS_MAX 256
#define CLIENT_SECONDS 10 /* for its one request */
#define IDLE_SECONDS 120
#define LOG_SIZE_MAX (256 << 10) /* a longer log is emptied at the next start */

#define ACTIVATION_SOCKET "activation.sock" /* beside the runtime directory, so in no Jail */
#define ACTIVATION_SECONDS 3
#define PASSED_FD 3 /* SD_LISTEN_FDS_START */
#define REPORT_SECONDS 15

typedef struct {
    Broker *broker;
    int listener;
    bool was_needed; /* since the last idle check */
    GQueue clients;
} Server;

typedef struct {
    Server *server;
    int fd;
    guint ready;
    guint deadline;
    Transfer *transfer;
    Message *reply; /* NULL while the request comes in */
} BrokerClient;

/* Tells the starter, once. */
static void
report_start(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        g_message("%s", text);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static void
client_free(BrokerClient *client)
{
    g_queue_remove(&client->server->clients, client);
    if (client->ready != 0)
        g_source_remove(client->ready);
    g_source_remove(client->deadline);
    transfer_free(client->transfer);
    message_free(client->reply);
    close(client->fd);
    g_free(client);
}

static gboolean
on_deadline(void *client)
{
    client_free(client);
    return G_SOURCE_REMOVE;
}

static TransferResult
client_receive(BrokerClient *client)
{
    g_autoptr(Message) request = NULL;
    TransferResult result = transfer_receive(client->transfer, client->fd, &request);
    if (result == TRANSFER_AGAIN || result == TRANSFER_CUT)
        return result;

    client->reply = request != NULL
                        ? broker_answer(client->server->broker, request)
                        : broker_refusal("the broker got a malformed or oversized request.");
    transfer_free(client->transfer);
    client->transfer = transfer_new_outgoing(client->reply);
    return TRANSFER_DONE;
}

static gboolean
on_client_ready(int fd, GIOCondition condition, void *data)
{
    BrokerClient *client = data;
    client->ready = 0;

    TransferResult result = client->reply == NULL ? client_receive(client) : TRANSFER_DONE;
    /* Before the reply to "stop", so that whoever connects after it meets the next broker. */
    if (!g_main_loop_is_running(client->server->broker->loop))
        shutdown(client->server->listener, SHUT_RD);
    if (result == TRANSFER_DONE)
        result = transfer_send(client->transfer, fd);

    if (result == TRANSFER_AGAIN)
        client->ready =
            g_unix_fd_add(fd, client->reply == NULL ? G_IO_IN : G_IO_OUT, on_client_ready, client);
    else
        client_free(client);
    return G_SOURCE_REMOVE;
}

static gboolean
on_connection(int listener, GIOCondition condition, void *data)
{
    Server *server = data;
    g_autofd int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || !wire_peer_is_self(fd))
        return G_SOURCE_CONTINUE;

    /* The slowest makes room. A launcher that is cut off asks again. */
    if (server->clients.length == CLIENTS_MAX)
        client_free(g_queue_peek_head(&server->clients));

    BrokerClient *client = g_new(BrokerClient, 1);
    *client = (BrokerClient){
        .server = server,
        .fd = g_steal_fd(&fd),
        .deadline = g_timeout_add_seconds(CLIENT_SECONDS, on_deadline, client),
        .transfer = transfer_new_incoming(WIRE_REQUEST_MAX),
    };
    g_queue_push_tail(&server->clients, client);
    server->was_needed = true;
    on_client_ready(client->fd, G_IO_IN, client);
    return G_SOURCE_CONTINUE;
}

/* Not at each launch, which would then wait for the disk. A crash loses a few minutes of these. */
static void
save_uses(Broker *broker)
{
    Registry *registry = broker->registry;
    if (g_hash_table_size(broker->uses) == 0 || !registry_begin(registry, NULL))
        return;

    bool done = true;
    GHashTableIter iter;
    void *name, *time;
    for (g_hash_table_iter_init(&iter, broker->uses);
         done && g_hash_table_iter_next(&iter, &name, &time);)
        done = registry_note_use(registry, name, *(const gint64 *)time, NULL);
    if (registry_end(registry, done, NULL))
        g_hash_table_remove_all(broker->uses);
}

/* Does what can wait, and tries again to save logins. */
static gboolean
on_idle_check(void *data)
{
    Server *server = data;
    Broker *broker = server->broker;
    save_uses(broker);
    leases_settle(broker->leases);
    if (leases_count(broker->leases, NULL) == 0 && !logins_are_live(broker->logins, NULL) &&
        !broker->vault.is_typed && !server->was_needed && server->clients.length == 0)
        g_main_loop_quit(broker->loop);
    server->was_needed = false;
    return G_SOURCE_CONTINUE;
}

static gboolean
on_signal(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

/* The loop never runs again, so its sources are left in it. */
static bool
serve(Broker *broker, const BrokerPaths *paths, GError **error)
{
    g_autofd int listener = runtime_listen(paths, broker->runtime, error);
    if (listener < 0 || !runtime_watch(paths, broker->runtime, broker->loop, error))
        return false;

    Server server = {broker, listener};
    g_unix_fd_add(listener, G_IO_IN, on_connection, &server);
    g_timeout_add_seconds(IDLE_SECONDS, on_idle_check, &server);
    g_unix_signal_add(SIGTERM, on_signal, broker->loop);
    g_unix_signal_add(SIGINT, on_signal, broker->loop);
    g_unix_signal_add(SIGHUP, on_signal, broker->loop);
    report_start(BROKER_READY);
    g_main_loop_run(broker->loop);

    while (server.clients.length > 0)
        client_free(g_queue_peek_head(&server.clients));
    g_clear_fd(&listener, NULL);
    save_uses(broker);
    g_clear_pointer(&broker->leases, leases_free);
    runtime_leave(broker->runtime);
    return true;
}

static bool
needs_only_the_registry(const Message *request)
{
    static const char *const ops[] = {"list", "probe", "endpoints", NULL};
    const char *op = message_text(request, "op");
    return op != NULL &&
           (g_strv_contains(ops, op) ||
            (g_str_equal(op, "launch") && json_is_true(json_object_get(request->body, "dry"))));
}

static gboolean
on_dry_request(int fd, GIOCondition condition, void *data)
{
    Broker *broker = data;
    g_autoptr(Message) request = NULL;
    if (wire_receive(fd, WIRE_REQUEST_MAX, wire_deadline(CLIENT_SECONDS), &request) !=
        TRANSFER_DONE) {
        g_main_loop_quit(broker->loop);
        return G_SOURCE_REMOVE;
    }

    g_autoptr(Message) reply = needs_only_the_registry(request)
                                   ? broker_answer(broker, request)
                                   : broker_refusal("a dry run changes nothing.");
    wire_send(fd, reply, wire_deadline(CLIENT_SECONDS));
    return G_SOURCE_CONTINUE;
}

static bool
serve_dry(Broker *broker, const BrokerPaths *paths, GError **error)
{
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_dry_request, broker);
    g_main_loop_run(broker->loop);
    return true;
}

static void
open_log(const BrokerPaths *paths)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_LOG, NULL);
    struct stat status;
    int flags = stat(path, &status) == 0 && status.st_size > LOG_SIZE_MAX ? O_TRUNC : 0;
    g_autofd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | flags, 0600);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

/* @paths must outlive @broker, which is to be closed even if this fails. */
static bool
broker_open(Broker *broker, const BrokerPaths *paths, bool is_dry, GError **error)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_REGISTRY, NULL);
    Registry *registry = (is_dry ? registry_open_copy : registry_open)(path, error);
    *broker = (Broker){
        .registry = registry,
        .vault = {registry, is_dry ? NULL : paths->vault_key, paths->inspector, paths->state},
        .prober = prober_new(paths->prober, registry),
        .loop = g_main_loop_new(NULL, FALSE),
        .uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (registry == NULL)
        return false;
    if (!is_dry && ((broker->runtime = runtime_prepare(paths, error)) == NULL ||
                    (broker->logins = logins_new(&broker->vault, broker->runtime, error)) == NULL))
        return false;
    broker->leases = leases_new(broker->logins, is_dry ? paths->runtime : broker->runtime, error);
    return broker->leases != NULL;
}

static void
broker_close(Broker *broker)
{
    g_clear_pointer(&broker->leases, leases_free);
    g_clear_pointer(&broker->logins, logins_free);
    g_clear_pointer(&broker->prober, prober_free);
    g_clear_pointer(&broker->registry, registry_free);
    vault_lock(&broker->vault);
    g_free(broker->vault.public_key);
    g_hash_table_unref(broker->uses);
    g_free(broker->runtime);
    g_main_loop_unref(broker->loop);
}

/* Unless it @is_dry, the caller holds the lock. Returns false if it could not start. */
static bool
run(char **arguments, bool is_dry)
{
    BrokerPaths paths = {NULL,         arguments[0], arguments[1],
                         arguments[2], arguments[3], arguments[4]};
    if (!is_dry)
        open_log(&paths);

    g_autoptr(GError) error = NULL;
    Broker broker;
    bool served = broker_open(&broker, &paths, is_dry, &error) &&
                  (is_dry ? serve_dry : serve)(&broker, &paths, &error);
    if (!served)
        report_start(error->message);
    broker_close(&broker);
    return served;
}

/* If systemd listens beside the runtime directory, the process that slop started only passes its
 * arguments and the lock to one that systemd starts for that connection, and relays its report. The
 * lock, the broker's own socket and its leaving are then as without systemd. That one speaks first,
 * so that the lock never lies in a socket that nobody reads. */

static bool
activation_send(int peer, const Message *message)
{
    return wire_send(peer, message, wire_deadline(ACTIVATION_SECONDS)) == TRANSFER_DONE;
}

/* The next message, or NULL. The caller owns it. */
static Message *
activation_receive(int peer)
{
    Message *message = NULL;
    wire_receive(peer, WIRE_REQUEST_MAX, wire_deadline(ACTIVATION_SECONDS), &message);
    return message;
}

/* Tells installations apart, and a container's files from the host's. The caller owns it. */
static json_t *
identify_program(void)
{
    struct stat program = {0};
    struct stat mounts = {0};
    stat("/proc/self/exe", &program);
    stat("/proc/self/ns/mnt", &mounts);
    return json_pack("{s[III]}", "program", (json_int_t)program.st_dev, (json_int_t)program.st_ino,
                     (json_int_t)mounts.st_ino);
}

/* A connection to this same program, started by systemd; or -1. */
static int
activate(const char *runtime)
{
    g_autofree char *parent = g_path_get_dirname(runtime);
    g_autofree char *path = g_build_filename(parent, ACTIVATION_SOCKET, NULL);
    g_autofd int peer = path_connect(path, SOCK_STREAM);
    if (peer < 0 || !wire_peer_is_self(peer))
        return -1;

    g_autoptr(Message) greeting = activation_receive(peer);
    g_autoptr(json_t) own = identify_program();
    return greeting != NULL && json_equal(greeting->body, own) ? g_steal_fd(&peer) : -1;
}

/* In the process that slop started. Returns false if it must be the broker after all. */
static bool
activation_hand_over(char **arguments)
{
    g_autofd int peer = activate(arguments[1]);
    if (peer < 0)
        return false;

    json_t *paths = json_array();
    for (int i = 0; i < BROKER_ARGUMENTS; i++)
        json_array_append_new(paths, wire_path_new(arguments[i]));
    g_autoptr(Message) handover = message_new(json_pack("{so}", "arguments", paths));
    handover->fd = BROKER_LOCK_FD;
    bool is_told = activation_send(peer, handover);
    handover->fd = -1;
    if (!is_told)
        return false;

    close(BROKER_LOCK_FD);
    char text[PIPE_BUF] = "";
    if (wire_wait(peer, POLLIN, wire_deadline(REPORT_SECONDS)) &&
        read(peer, text, sizeof text - 1) > 0)
        report_start(text);
    return true;
}

/* In the process that systemd started. Returns the arguments, with the lock and standard output put
 * where slop would have put them; or NULL. */
static GStrv
activation_take_over(void)
{
    g_autoptr(Message) greeting = message_new(identify_program());
    g_autoptr(Message) handover =
        wire_peer_is_self(PASSED_FD) && activation_send(PASSED_FD, greeting)
            ? activation_receive(PASSED_FD)
            : NULL;
    if (handover == NULL || dup2(PASSED_FD, STDOUT_FILENO) < 0 ||
        dup3(handover->fd, BROKER_LOCK_FD, O_CLOEXEC) < 0 || chdir("/") < 0 || clearenv() != 0)
        return NULL;

    const json_t *paths = json_object_get(handover->body, "arguments");
    g_auto(GStrv) arguments = g_new0(char *, BROKER_ARGUMENTS + 1);
    for (size_t i = 0; i < BROKER_ARGUMENTS; i++)
        if ((arguments[i] = wire_path_get(json_array_get(paths, i))) == NULL)
            return NULL;
    return g_steal_pointer(&arguments);
}

static void
reset_process(void)
{
    umask(077);

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct rlimit files; /* each Lease takes one */
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int
main(int argc, char **argv)
{
    g_autofree char *pid = g_strdup_printf("%d", (int)getpid());
    bool by_systemd = argc == 1 && g_strcmp0(g_getenv("LISTEN_PID"), pid) == 0 &&
                      g_strcmp0(g_getenv("LISTEN_FDS"), "1") == 0;
    bool is_dry = argc == 2 + BROKER_ARGUMENTS && g_str_equal(argv[1], BROKER_DRY);
    if (!by_systemd && !is_dry &&
        (argc != 1 + BROKER_ARGUMENTS || fcntl(BROKER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)) {
        fputs("slop-broker is started by slop, when it is needed.\n", stderr);
        return 2;
    }

    reset_process();
    g_autoptr(GError) error = NULL;
    if (!secrets_init(&error)) {
        report_start(error->message);
        return 1;
    }
    if (!seccomp_confine(&seccomp_broker)) {
        report_start("the kernel refused the broker's seccomp filter. Run: slop doctor");
        return 1;
    }
    if (is_dry)
        return run(argv + 2, true) ? 0 : 1;
    if (!by_systemd)
        return activation_hand_over(argv + 1) || run(argv + 1, false) ? 0 : 1;

    /* Another installation's slop hangs up, and runs its own broker. */
    g_auto(GStrv) arguments = activation_take_over();
    return arguments == NULL || run(arguments, false) ? 0 : 1;
}
