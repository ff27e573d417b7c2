/* slop-broker: one for each user, started by slop as broker/site.h describes.
 *
 * If systemd listens at ACTIVATION_SOCKET, the process that slop started only passes its arguments
 * and the lock to one that systemd starts for that connection, and relays its report. The lock, the
 * broker's own socket and its leaving are then as without systemd. That one speaks first, so that
 * the lock never lies in a socket that nobody reads. */
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "broker/footing.h"
#include "broker/runtime.h"
#include "broker/server.h"

#define LOG_SIZE_MAX (256 << 10) /* a longer log is emptied at the next start */

#define ACTIVATION_SOCKET "activation.sock" /* beside the runtime directory, so in no Jail */
#define ACTIVATION_MILLISECONDS 3000
#define PASSED_FD 3 /* SD_LISTEN_FDS_START */
#define REPORT_MILLISECONDS 15000
#define SITE_ARGUMENTS 5

static void
open_log(const BrokerSite *site)
{
    g_autofree char *path = g_build_filename(site->state, SITE_LOG, NULL);
    struct stat status;
    int flags = stat(path, &status) == 0 && status.st_size > LOG_SIZE_MAX ? O_TRUNC : 0;
    g_autofd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | flags, 0600);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

static void
shed_inheritance(void)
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

/* Tells the starter, once. */
static void
report(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        g_message("%s", text);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static gboolean
on_signal(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static bool
broker_open(Broker *broker, const BrokerSite *site, GError **error)
{
    g_autofree char *registry = g_build_filename(site->state, SITE_REGISTRY, NULL);
    broker->store.key_path = site->vault_key;
    broker->store.inspector = site->inspector;
    broker->store.registry = registry_open(registry, error);
    broker->probes = probes_new(site->prober, broker->store.registry);
    if (broker->store.registry != NULL)
        broker->runtime = runtime_prepare(site, error);
    if (broker->runtime != NULL)
        broker->logins = logins_new(&broker->store, broker->runtime, error);
    if (broker->logins != NULL)
        broker->leases = leases_new(broker->logins, broker->runtime, error);
    return broker->leases != NULL;
}

static bool
broker_serve(Broker *broker, const BrokerSite *site, GError **error)
{
    int listener = runtime_listen(site, broker->runtime, error);
    if (listener < 0)
        return false;

    g_autoptr(Server) server = server_new(broker, listener);
    g_autoptr(Footing) footing = footing_new(site, broker->runtime, broker->loop, error);
    if (footing == NULL)
        return false;

    g_unix_signal_add(SIGTERM, on_signal, broker->loop);
    g_unix_signal_add(SIGINT, on_signal, broker->loop);
    g_unix_signal_add(SIGHUP, on_signal, broker->loop);
    report(SITE_READY);
    g_main_loop_run(broker->loop);

    g_clear_pointer(&server, server_free);
    broker_save_uses(broker);
    g_clear_pointer(&broker->leases, leases_free);
    if (!footing_is_taken(footing))
        runtime_leave(site, broker->runtime);
    return true;
}

static void
broker_close(Broker *broker)
{
    g_clear_pointer(&broker->leases, leases_free);
    g_clear_pointer(&broker->logins, logins_free);
    g_clear_pointer(&broker->probes, probes_free);
    g_clear_pointer(&broker->store.registry, registry_free);
    store_lock(&broker->store);
    g_hash_table_unref(broker->uses);
    g_free(broker->runtime);
    g_main_loop_unref(broker->loop);
}

static int
run(char **arguments)
{
    BrokerSite site = {.state = arguments[0],
                       .runtime = arguments[1],
                       .vault_key = arguments[2],
                       .inspector = arguments[3],
                       .prober = arguments[4]};
    open_log(&site);

    g_autoptr(GError) error = NULL;
    Broker broker = {.loop = g_main_loop_new(NULL, FALSE),
                     .uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool served = broker_open(&broker, &site, &error) && broker_serve(&broker, &site, &error);
    if (!served)
        report(error->message);
    broker_close(&broker);
    return served ? 0 : 1;
}

static bool
is_readable(int fd, int milliseconds)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, milliseconds) > 0;
}

/* Both messages are far smaller than a socket's buffer. */
static bool
tell(int peer, const Message *message)
{
    g_autoptr(Transfer) transfer = transfer_new_outgoing(message);
    return transfer_send(transfer, peer) == TRANSFER_DONE;
}

/* The next message, or NULL. The caller owns it. */
static Message *
hear(int peer)
{
    g_autoptr(Transfer) transfer = transfer_new_incoming(WIRE_REQUEST_MAX);
    Message *message = NULL;
    while (transfer_receive(transfer, peer, &message) == TRANSFER_AGAIN &&
           is_readable(peer, ACTIVATION_MILLISECONDS))
        continue;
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
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        g_snprintf(address.sun_path, sizeof address.sun_path, "%s/" ACTIVATION_SOCKET, parent);
    g_autofd int peer = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (peer < 0 || length >= (int)sizeof address.sun_path ||
        connect(peer, (struct sockaddr *)&address, sizeof address) < 0 || !wire_peer_is_self(peer))
        return -1;

    g_autoptr(Message) greeting = hear(peer);
    g_autoptr(json_t) own = identify_program();
    return greeting != NULL && json_equal(greeting->body, own) ? g_steal_fd(&peer) : -1;
}

/* Returns false if this process must be the broker after all. */
static bool
hand_over(char **arguments)
{
    g_autofd int peer = activate(arguments[1]);
    if (peer < 0)
        return false;

    json_t *paths = json_array();
    for (int i = 0; i < SITE_ARGUMENTS; i++)
        json_array_append_new(paths, wire_path_new(arguments[i]));
    g_autoptr(Message) orders = message_new(json_pack("{so}", "arguments", paths));
    orders->fd = SITE_LOCK_FD;
    bool is_told = tell(peer, orders);
    orders->fd = -1;
    if (!is_told)
        return false;

    close(SITE_LOCK_FD);
    char text[PIPE_BUF] = "";
    if (is_readable(peer, REPORT_MILLISECONDS) && read(peer, text, sizeof text - 1) > 0)
        report(text);
    return true;
}

static bool
is_activated(void)
{
    g_autofree char *pid = g_strdup_printf("%d", (int)getpid());
    return g_strcmp0(g_getenv("LISTEN_PID"), pid) == 0 &&
           g_strcmp0(g_getenv("LISTEN_FDS"), "1") == 0;
}

/* The arguments, with the lock and standard output put where slop would have put them; or NULL. The
 * caller owns them. */
static GStrv
take_over(void)
{
    g_autoptr(Message) greeting = message_new(identify_program());
    g_autoptr(Message) orders =
        wire_peer_is_self(PASSED_FD) && tell(PASSED_FD, greeting) ? hear(PASSED_FD) : NULL;
    if (orders == NULL || dup2(PASSED_FD, STDOUT_FILENO) < 0 ||
        dup3(orders->fd, SITE_LOCK_FD, O_CLOEXEC) < 0 || chdir("/") < 0 || clearenv() != 0)
        return NULL;

    const json_t *paths = json_object_get(orders->body, "arguments");
    g_auto(GStrv) arguments = g_new0(char *, SITE_ARGUMENTS + 1);
    for (size_t i = 0; i < SITE_ARGUMENTS; i++)
        if ((arguments[i] = wire_path_get(json_array_get(paths, i))) == NULL)
            return NULL;
    return g_steal_pointer(&arguments);
}

int
main(int argc, char **argv)
{
    bool by_systemd = argc == 1 && is_activated();
    if (!by_systemd &&
        (argc != 1 + SITE_ARGUMENTS || fcntl(SITE_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)) {
        fputs("slop-broker is started by slop, when it is needed.\n", stderr);
        return 2;
    }

    shed_inheritance();
    g_autoptr(GError) error = NULL;
    if (!secrets_init(&error)) {
        report(error->message);
        return 1;
    }
    if (!by_systemd)
        return hand_over(argv + 1) ? 0 : run(argv + 1);

    /* Another installation's slop hangs up, and runs its own broker. */
    g_auto(GStrv) arguments = take_over();
    return arguments != NULL ? run(arguments) : 0;
}
