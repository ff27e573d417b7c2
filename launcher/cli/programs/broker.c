/* slop-broker: one for each user, started by slop as broker/paths.h describes.
 *
 * If systemd listens beside the runtime directory, the process that slop started only passes its
 * arguments and the lock to one that systemd starts for that connection, and relays its report. The
 * lock, the broker's own socket and its leaving are then as without systemd. That one speaks first,
 * so that the lock never lies in a socket that nobody reads. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "broker/daemon.h"
#include "broker/paths.h"
#include "broker/wire.h"
#include "jail/control.h"

#define ACTIVATION_SOCKET "activation.sock" /* beside the runtime directory, so in no Jail */
#define ACTIVATION_SECONDS 3
#define PASSED_FD 3 /* SD_LISTEN_FDS_START */
#define REPORT_SECONDS 15

static bool
tell(int peer, const Message *message)
{
    return wire_send(peer, message, wire_deadline(ACTIVATION_SECONDS)) == TRANSFER_DONE;
}

/* The next message, or NULL. The caller owns it. */
static Message *
hear(int peer)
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
    bool is_told = tell(peer, handover);
    handover->fd = -1;
    if (!is_told)
        return false;

    close(BROKER_LOCK_FD);
    char text[PIPE_BUF] = "";
    if (wire_wait(peer, POLLIN, wire_deadline(REPORT_SECONDS)) &&
        read(peer, text, sizeof text - 1) > 0)
        daemon_report(text);
    return true;
}

static bool
activation_started_us(void)
{
    g_autofree char *pid = g_strdup_printf("%d", (int)getpid());
    return g_strcmp0(g_getenv("LISTEN_PID"), pid) == 0 &&
           g_strcmp0(g_getenv("LISTEN_FDS"), "1") == 0;
}

/* In the process that systemd started. Returns the arguments, with the lock and standard output put
 * where slop would have put them; or NULL. */
static GStrv
activation_take_over(void)
{
    g_autoptr(Message) greeting = message_new(identify_program());
    g_autoptr(Message) handover =
        wire_peer_is_self(PASSED_FD) && tell(PASSED_FD, greeting) ? hear(PASSED_FD) : NULL;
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
    bool by_systemd = argc == 1 && activation_started_us();
    bool is_dry = argc == 2 + BROKER_ARGUMENTS && g_str_equal(argv[1], BROKER_DRY);
    if (!by_systemd && !is_dry &&
        (argc != 1 + BROKER_ARGUMENTS || fcntl(BROKER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)) {
        fputs("slop-broker is started by slop, when it is needed.\n", stderr);
        return 2;
    }

    reset_process();
    g_autoptr(GError) error = NULL;
    if (!secrets_init(&error)) {
        daemon_report(error->message);
        return 1;
    }
    if (!seccomp_confine(&seccomp_broker)) {
        daemon_report("the kernel refused the broker's seccomp filter. Run: slop doctor");
        return 1;
    }
    if (is_dry)
        return daemon_run(argv + 2, true) ? 0 : 1;
    if (!by_systemd)
        return activation_hand_over(argv + 1) || daemon_run(argv + 1, false) ? 0 : 1;

    /* Another installation's slop hangs up, and runs its own broker. */
    g_auto(GStrv) arguments = activation_take_over();
    return arguments == NULL || daemon_run(arguments, false) ? 0 : 1;
}
