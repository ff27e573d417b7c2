#include "jail/start/signals.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include "jail/sys/channel.h"
#include "vault/error.h"

#define PAUSE_MILLISECONDS 2000

static const int passed_on[] = {
    SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH,
};

bool
signals_catch(Signals *signals, const Helper *init, GError **error)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaddset(&set, passed_on[i]);

    signals->init = init;
    sigprocmask(SIG_BLOCK, &set, &signals->before);
    signals->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return fail_with(error, "cannot catch signals: %m");
    return true;
}

/* Returns whether the signal @number means "end", and then remembers it. */
static bool
note(Signals *signals, unsigned number)
{
    bool ends = number == SIGINT || number == SIGTERM || number == SIGHUP;
    if (ends)
        signals->ending = (int)number;
    return ends;
}

bool
signals_ask_to_end(Signals *signals)
{
    bool asked = false;
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) > 0;)
        asked |= note(signals, info.ssi_signo);
    return asked;
}

/* What came too late for the command must not take the place of its status. */
void
signals_release(Signals *signals)
{
    signals_ask_to_end(signals);
    g_clear_fd(&signals->fd, NULL);
    sigprocmask(SIG_SETMASK, &signals->before, NULL);
}

void
signals_pass_on(Signals *signals)
{
    struct signalfd_siginfo info;
    if (read(signals->fd, &info, sizeof info) != (ssize_t)sizeof info)
        return;

    note(signals, info.ssi_signo);
    int number = (int)info.ssi_signo;
    if (number == SIGCONT) {
        signals->is_stopped &= info.ssi_code == SI_QUEUE;
        signals->is_roused = signals->is_stopped;
        if (info.ssi_code == SI_QUEUE)
            return;
    }
    if (number == SIGCONT || (number == SIGWINCH && !signals->is_stopped))
        channel_tell(signals->terminal->channel, PACKET_RESUME, 0);
    if (number == SIGWINCH && signals->terminal->pid != 0)
        return; /* the Jail's terminal raises its own */
    if (number == SIGTSTP || number == SIGCONT)
        signals->stop_was_asked = number == SIGTSTP;

    bool from_keyboard = info.ssi_code == SI_KERNEL && number != SIGHUP && number != SIGALRM;
    signals->interrupt_was_typed |= from_keyboard && number == SIGINT;
    channel_tell(signals->init->channel, from_keyboard ? PACKET_KEY : PACKET_SIGNAL, number);
}

/* @whom is as for kill. */
static void
stop(Signals *signals, pid_t whom)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    signals->is_stopped = true;
    kill(whom, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGCONT); /* one with the shell's, if there was one */
}

void
signals_follow_stop(Signals *signals)
{
    bool has_terminal = signals->terminal->pid != 0;
    if (!has_terminal && !signals->stop_was_asked)
        return;

    Packet done = packet_make(0, 0);
    if (channel_tell(signals->terminal->channel, PACKET_PAUSE, 0) &&
        channel_receive(signals->terminal->channel, &done, PAUSE_MILLISECONDS))
        packet_close_fds(&done);

    /* A Ctrl-Z that went to the Jail's terminal has not reached the rest of the job yet; but
     * unless the user has just typed, the command stopped itself, and may stop nobody else. Where
     * no shell could continue the job, the kernel ignores the signal, and the command goes on. */
    stop(signals, done.value != 0 && !signals->stop_was_asked ? 0 : getpid());
}

void
signals_rouse(pid_t launcher)
{
    sigqueue(launcher, SIGCONT, (union sigval){0});
}

void
signals_stop_again(Signals *signals)
{
    signals->is_roused = false;
    stop(signals, getpid());
}
