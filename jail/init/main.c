/* slop-init: process 1 of a Jail. It starts the command when the launcher says so, passes signals
 * on, and ends the Jail gently: when the command exits or the launcher dies, all that still runs
 * gets SIGTERM and GRACE_SECONDS. An agent that is killed in mid-refresh loses its login.
 *
 * A process that sends init SIGUSR1 becomes the holder: when the command has exited, the Jail lasts
 * until the holder has too, or until the user interrupts. That is no more than the command gains by
 * not exiting.
 *
 * The command runs as the same user. What keeps it from init's descriptors and memory is that init
 * is not dumpable. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/init/browse.h"
#include "jail/init/command.h"
#include "jail/init/links.h"
#include "jail/init/pump.h"
#include "jail/init/watchdog.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/exit-status.h"
#include "jail/sys/seccomp/seccomp.h"

#define RELAY_MILLISECONDS 10000
#define GRACE_SECONDS 3

/* For what is about to end by itself when the command does, as the tee in `command > >(tee log)`.
 * What is busy gets several such rounds. */
#define LINGER_MICROSECONDS 200000
#define LINGER_ROUNDS 10

typedef struct {
    int launcher; /* -1 once it is gone */
    int signals;
    int terminal; /* or -1 */
    Watchdog watchdog;
    Pump pumps[3];
    pid_t command;
    int status;   /* -1 while the command runs */
    pid_t holder; /* or 0 */
    int holders_status;
    bool ending;
    bool may_nest;
    int rounds; /* that are left to linger */
} Init;

static _Noreturn void
die(const char *what)
{
    dprintf(STDERR_FILENO, "cannot %s: %m\n", what);
    _exit(STATUS_REFUSED);
}

/* A terminal from the Jail's own /dev/pts, so that it has a name there. Returns its master. */
static int
open_terminal(int *terminal)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (master < 0 || unlockpt(master) < 0 ||
        (*terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0 ||
        ioctl(*terminal, TIOCSCTTY, 0) < 0)
        die("create a terminal");
    return master;
}

/* The relay answers once it has set the size and the modes. */
static void
connect_terminal(int relay, int master)
{
    Packet packet = packet_make(PACKET_MASTER, 0);
    packet.fds[0] = master;
    if (!channel_send(relay, &packet, true) || !channel_receive(relay, &packet, RELAY_MILLISECONDS))
        die("connect the terminal");
    close(master);
    close(relay);
}

static Packet
expect(int channel, PacketKind kind)
{
    Packet packet;
    if (!channel_receive(channel, &packet, -1) || packet.kind != (int32_t)kind)
        _exit(STATUS_REFUSED);
    return packet;
}

/* Returns a channel to the command's process, which waits there for PACKET_RUN. */
static int
fork_command(Init *init, Packet *packet)
{
    int *streams = packet->fds;
    for (int i = 0; i < 3; i++)
        if (streams[i] < 0)
            streams[i] = dup(init->terminal);
    if (!pumps_insert(init->pumps, streams))
        die("pass on the standard streams");

    int ends[2];
    int guard = packet->fds[START_GUARD];
    if (!channel_pair(ends) || (init->command = fork()) < 0)
        die("start the command");
    if (init->command == 0) {
        bool is_heard = guard >= 0 && watchdog_trap(ends[1], init->may_nest);
        if (!is_heard && !init->may_nest && !seccomp_confine(&seccomp_no_namespace))
            die("load the seccomp filter");
        int prelude = command_prepare(packet->fds[START_CONF], streams[STDERR_FILENO]);
        expect(ends[1], PACKET_RUN);
        command_exec(packet->fds[START_CONF], streams, init->terminal, prelude);
    }

    close(ends[1]);
    if (setpgid(init->command, init->command) < 0)
        die("start the command");
    if (guard >= 0 && !watchdog_start(&init->watchdog, guard, ends[0]))
        die("watch the guard");
    return ends[0];
}

/* Until PACKET_RUN, the launch may yet be refused, and nothing outside the Jail is touched. */
static void
start(Init *init, Packet *packet)
{
    int relay = packet->fds[START_TERMINAL];
    int master = relay >= 0 ? open_terminal(&init->terminal) : -1;
    int command = fork_command(init, packet);
    Packet started = packet_make(PACKET_STARTED, 0);
    started.fds[0] = packet->value != 0 ? browse_listen() : -1;

    expect(init->launcher, PACKET_RUN);
    if (relay >= 0)
        connect_terminal(relay, master);
    if (!links_make(packet->fds[START_CONF]))
        die("link the shared files");
    channel_tell(command, PACKET_RUN, 0);

    close(command);
    for (int i = START_STDIN; i <= START_CONF; i++)
        close(packet->fds[i]);
    channel_send(init->launcher, &started, false);
    packet_close_fds(&started);
}

static void
begin_ending(Init *init)
{
    if (init->ending)
        return;
    init->ending = true;
    kill(-1, SIGTERM);
    kill(-1, SIGCONT);
    alarm(GRACE_SECONDS);
}

static bool
is_held(const Init *init)
{
    return init->status >= 0 && !init->ending && init->holder > 1 && kill(init->holder, 0) == 0;
}

/* Init stands in for the command. What is held goes on while the launcher is stopped. */
static void
signal_held(Init *init, int number)
{
    if (number == SIGTSTP)
        channel_tell(init->launcher, PACKET_STOPPED, 0);
    if (number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP) {
        init->status = 128 + number;
        begin_ending(init);
    }
}

static void
signal_command(Init *init, int number)
{
    if (is_held(init))
        signal_held(init, number);
    if (init->status >= 0)
        return;

    /* SIGUSR1 and SIGUSR2 are words for one program, and would kill its children. */
    bool whole_job = number != SIGUSR1 && number != SIGUSR2;
    kill(whole_job && getpgid(init->command) == init->command ? -init->command : init->command,
         number);
}

static void
signal_foreground(Init *init, int number)
{
    pid_t job = init->terminal >= 0 ? tcgetpgrp(init->terminal) : -1;
    if (job <= 1 || kill(-job, number) < 0)
        signal_command(init, number);
}

/* In a child, which keeps none of init's descriptors. */
static void
call_back(Packet *packet)
{
    if (fork() == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        dup2(packet->fds[0], STDIN_FILENO);
        closefrom(STDIN_FILENO + 1);
        browse_call_back(packet->value, STDIN_FILENO);
        _exit(0);
    }
    packet_close_fds(packet);
}

static void
hear_launcher(Init *init)
{
    Packet packet;
    if (channel_receive(init->launcher, &packet, 0)) {
        if (packet.kind == PACKET_SIGNAL && (packet.value == SIGTERM || packet.value == SIGHUP))
            init->rounds = 0;
        if (packet.kind == PACKET_END)
            begin_ending(init);
        else if (packet.kind == PACKET_CALL_BACK)
            call_back(&packet);
        else if (packet.kind == PACKET_KEY)
            signal_foreground(init, packet.value);
        else
            signal_command(init, packet.value);
    } else if (errno != EAGAIN) {
        init->launcher = -1;
        begin_ending(init);
    }
}

/* Returns whether any process is left. */
static bool
reap(Init *init)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0) {
        if (pid == init->holder && WIFEXITED(status)) {
            init->holders_status = WEXITSTATUS(status);
            if (init->status >= 0 && !init->ending)
                ualarm(LINGER_MICROSECONDS, 0);
        }
        if (pid != init->command || init->status >= 0)
            continue;
        if (WIFSTOPPED(status)) {
            channel_tell(init->launcher, PACKET_STOPPED, 0);
            continue;
        }
        init->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (!WIFEXITED(status) || init->rounds == 0)
            begin_ending(init);
        if (!init->ending)
            ualarm(LINGER_MICROSECONDS, 0);
    }
    return pid == 0;
}

/* Puts the name of the oldest process that is left in @packet. Returns whether any is busy. */
static bool
look_at_leftovers(Packet *packet)
{
    bool is_busy = false;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes != NULL && (entry = readdir(processes)) != NULL;) {
        char path[32], text[64] = "";
        long pid = strtol(entry->d_name, NULL, 10);
        snprintf(path, sizeof path, "/proc/%ld/stat", pid);
        int fd = pid > 1 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
        const char *end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
        const char *name = strchr(text, '(');
        close(fd);
        is_busy |= end != NULL && (end[2] == 'R' || end[2] == 'D');
        if (end != NULL && name != NULL && *packet->text == '\0')
            snprintf(packet->text, sizeof packet->text, "%.*s", (int)(end - name - 1), name + 1);
    }
    if (processes != NULL)
        closedir(processes);
    return is_busy;
}

static void
end_round(Init *init)
{
    Packet packet = packet_make(PACKET_LEFT, 0);
    if (is_held(init) || (look_at_leftovers(&packet) && --init->rounds > 0)) {
        ualarm(LINGER_MICROSECONDS, 0);
        return;
    }
    if (*packet.text != '\0')
        channel_send(init->launcher, &packet, false);
    begin_ending(init);
}

/* Returns whether the Jail goes on. Any process inside can send init a signal; the worst that it
 * gains is its own end. */
static bool
hear_signal(Init *init)
{
    struct signalfd_siginfo info;
    if (read(init->signals, &info, sizeof info) != (ssize_t)sizeof info)
        return true;

    if (info.ssi_code == SI_KERNEL && (info.ssi_signo == SIGHUP || is_held(init)))
        signal_command(init, (int)info.ssi_signo);
    if (info.ssi_signo == SIGUSR1)
        init->holder = (pid_t)info.ssi_pid;
    if (info.ssi_signo == SIGALRM && init->ending)
        kill(-1, SIGKILL);

    bool any_is_left = reap(init);
    if (is_held(init) && init->terminal >= 0)
        tcsetpgrp(init->terminal, getpid()); /* for Ctrl-C and Ctrl-Z */
    if (info.ssi_signo == SIGALRM && any_is_left && init->status >= 0 && !init->ending)
        end_round(init);
    return any_is_left;
}

static void
supervise(Init *init)
{
    for (;;) {
        struct pollfd watched[] = {
            pump_interest(&init->pumps[0]),          pump_interest(&init->pumps[1]),
            pump_interest(&init->pumps[2]),          {.fd = init->launcher, .events = POLLIN},
            {.fd = init->signals, .events = POLLIN}, watchdog_interest(&init->watchdog),
        };
        int timeout = links_tend() ? LINKS_CHECK_MILLISECONDS : -1;
        if (poll(watched, sizeof watched / sizeof watched[0], timeout) < 0 && errno != EINTR)
            die("wait for the command");

        for (int i = 0; i < 3; i++)
            if (watched[i].revents != 0)
                pump_step(&init->pumps[i]);
        if (watched[5].revents != 0 && !watchdog_step(&init->watchdog, watched[5].revents)) {
            channel_tell(init->launcher, PACKET_UNGUARDED, 0);
            begin_ending(init);
        }
        if (watched[3].revents != 0)
            hear_launcher(init);
        if (watched[4].revents != 0 && !hear_signal(init))
            return;
    }
}

int
main(int argc, char **argv)
{
    bool may_nest = argc == 2 && strcmp(argv[1], INIT_NESTING) == 0;
    if (argc == 2 && !may_nest)
        _exit(browse_ask(argv[1]));
    if (getpid() != 1) {
        fputs("slop-init is started by slop, inside a Jail.\n", stderr);
        return 2;
    }
    closefrom(CHANNEL_FD + 1);
    if (!seccomp_confine(may_nest ? &seccomp_nesting_jail : &seccomp_jail))
        die("load the seccomp filter");

    sigset_t all;
    sigfillset(&all);
    Init init = {.launcher = CHANNEL_FD,
                 .terminal = -1,
                 .watchdog = WATCHDOG_NONE,
                 .status = -1,
                 .may_nest = may_nest,
                 .rounds = LINGER_ROUNDS};
    init.signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (init.signals < 0 || sigprocmask(SIG_SETMASK, &all, NULL) < 0 || setsid() < 0)
        die("start a session");

    channel_tell(init.launcher, PACKET_READY, 0);
    Packet packet = expect(init.launcher, PACKET_START);
    start(&init, &packet);
    supervise(&init);

    links_tend();
    if (init.status == 0)
        init.status = init.holders_status;
    if (!pumps_finish(init.pumps) && init.status == 0)
        init.status = STATUS_REFUSED;
    if (packet.fds[START_HOLD] >= 0)
        close(packet.fds[START_HOLD]);
    channel_tell(init.launcher, PACKET_EXITED, init.status);
    _exit(init.status);
}
