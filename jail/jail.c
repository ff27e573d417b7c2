#include "jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

#include "jail/bubblewrap.h"
#include "jail/error.h"
#include "jail/fs/plan.h"
#include "jail/gate/denials.h"
#include "jail/gate/gate.h"
#include "jail/init/start.h"
#include "jail/script.h"
#include "jail/signals.h"
#include "jail/streams.h"

#define START_MILLISECONDS 30000
#define END_MILLISECONDS 5000
#define LAST_OUTPUT_MILLISECONDS 60000 /* the terminal may be slow, or stopped by Ctrl-S */
#define DIAGNOSTICS_SIZE_MAX 16384

typedef struct {
    Helper init; /* the process is bubblewrap; the channel leads to init */
    Helper gate;
    Helper relay;
    JailHandles handles;
    Signals signals;
    int diagnostics[2];
    bool gate_finished;
    Outcome *outcome;
} Run;

static void
denial_clear(void *denial)
{
    g_free(((Denial *)denial)->host);
}

static Outcome *
outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->status = -1;
    outcome->denials = g_array_new(FALSE, FALSE, sizeof(Denial));
    g_array_set_clear_func(outcome->denials, denial_clear);
    return outcome;
}

void
outcome_free(Outcome *outcome)
{
    g_array_unref(outcome->denials);
    g_free(outcome->diagnostics);
    g_free(outcome);
}

GPtrArray *
jail_plan(const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_autofree char *init = g_build_filename(programs->libexec, "slop-init", NULL);
    return plan_new(policy, init, error);
}

static bool
start_gate(Run *run, const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_auto(GStrv) entries = whitelist_entries(policy->hosts);
    g_autofree char *lines = g_strjoinv("\n", entries);
    g_autofree char *program = g_build_filename(programs->libexec, "slop-gate", NULL);
    g_autofd int input = helper_memory_file(lines, strlen(lines), error);
    HelperStart start = {
        .argv = (const char *[]){program, NULL},
        .input = input,
        .output = -1,
        .diagnostics = run->diagnostics[1],
    };
    return input >= 0 && helper_start(&run->gate, &start, error);
}

/* Sends @question, and waits for an answer of this @kind. */
static bool
ask(const Helper *helper, const Packet *question, PacketKind kind, const char *who, GError **error)
{
    Packet answer = packet_make(0, 0);
    bool answered = channel_send(helper->channel, question, false) &&
                    channel_receive(helper->channel, &answer, START_MILLISECONDS);
    packet_close_fds(&answer);
    if (!answered || answer.kind != (int32_t)kind) {
        g_set_error(error, JAIL_ERROR, 0, "%s did not start, and did not say why.", who);
        return false;
    }
    return true;
}

/* Init runs nothing until it gets PACKET_START, and that is sent only once the Gate stands. */
static bool
start(Run *run, const Policy *policy, const GPtrArray *plan, const JailPrograms *programs, int hold,
      Packet *go, GError **error)
{
    g_autofree char *relay = g_build_filename(programs->libexec, "slop-terminal", NULL);
    g_autofd int info = -1;
    if (!bubblewrap_start(&run->init, programs->bubblewrap, plan, run->diagnostics[1], &info,
                          error) ||
        !start_gate(run, policy, programs, error) ||
        !streams_connect(&run->relay, relay, run->diagnostics[1], go, error) ||
        !bubblewrap_await(info, &run->handles, error))
        return false;

    Packet enter = packet_make(PACKET_ENTER, 0);
    enter.fds[0] = run->handles.network;
    enter.fds[1] = run->handles.init;
    if (!ask(&run->gate, &enter, PACKET_READY, "the Gate", error))
        return false;
    g_clear_fd(&run->handles.network, NULL);

    go->fds[START_SCRIPT] = script_write(policy, error);
    if (go->fds[START_SCRIPT] < 0)
        return false;
    Packet with_hold = *go;
    with_hold.fds[START_HOLD] = hold;
    return ask(&run->init, &with_hold, PACKET_STARTED, "the Jail", error);
}

static void
note_denial(Outcome *outcome, const Packet *packet)
{
    if (outcome->denials->len == DENIALS_MAX ||
        packet->text[strspn(packet->text, G_CSET_a_2_z G_CSET_DIGITS ".-_")] != '\0')
        return;
    Denial denial = {g_strdup(packet->text), (uint16_t)packet->value,
                     packet->kind == PACKET_REFUSED};
    g_array_append_val(outcome->denials, denial);
}

/* Takes a packet from @helper, and closes the channel at its end. Returns whether one came. */
static bool
hear(Helper *helper, Packet *packet)
{
    if (channel_receive(helper->channel, packet, 0)) {
        packet_close_fds(packet);
        return true;
    }
    if (errno != EAGAIN)
        g_clear_fd(&helper->channel, NULL);
    return false;
}

static void
hear_gate(Run *run)
{
    Packet packet;
    if (!hear(&run->gate, &packet))
        return;
    if (packet.kind == PACKET_FINISHED) {
        run->gate_finished = true;
        run->outcome->denials_untold = packet.value;
    } else {
        note_denial(run->outcome, &packet);
    }
}

static void
hear_init(Run *run)
{
    Packet packet;
    if (!hear(&run->init, &packet))
        return;
    if (packet.kind == PACKET_STOPPED)
        signals_follow_stop(&run->signals);
    if (packet.kind == PACKET_EXITED)
        run->outcome->status = packet.value & 0xff;
}

static void
supervise(Run *run)
{
    while (run->init.channel >= 0 && run->outcome->status < 0) {
        struct pollfd watched[] = {
            {.fd = run->signals.fd, .events = POLLIN},
            {.fd = run->gate.channel, .events = POLLIN},
            {.fd = run->init.channel, .events = POLLIN},
        };
        poll(watched, G_N_ELEMENTS(watched), -1);
        if (watched[0].revents != 0)
            signals_pass_on(&run->signals);
        if (watched[1].revents != 0)
            hear_gate(run);
        if (watched[2].revents != 0)
            hear_init(run);
    }
    if (run->outcome->status < 0)
        run->outcome->status = 128 + SIGKILL; /* init was killed, and the command with it */
}

/* The relay has the command's last output to show, and the Gate its last bytes to send. Closing
 * their channels any earlier would tell them that the launcher died. */
static void
let_helpers_finish(Run *run)
{
    channel_tell(run->gate.channel, PACKET_EXITED, 0);
    poll(&(struct pollfd){.fd = run->relay.channel}, 1,
         run->relay.channel >= 0 ? LAST_OUTPUT_MILLISECONDS : 0);

    gint64 deadline = g_get_monotonic_time() + (GATE_LINGER_SECONDS + 1) * G_TIME_SPAN_SECOND;
    while (run->gate.channel >= 0 && !run->gate_finished && g_get_monotonic_time() < deadline)
        if (poll(&(struct pollfd){.fd = run->gate.channel, .events = POLLIN}, 1, 1000) > 0)
            hear_gate(run);
    run->outcome->gate_died = !run->gate_finished;
}

static char *
read_diagnostics(Run *run)
{
    char text[DIAGNOSTICS_SIZE_MAX] = "";
    g_unix_set_fd_nonblocking(run->diagnostics[0], TRUE, NULL);
    if (read(run->diagnostics[0], text, sizeof text - 1) <= 0)
        return NULL;
    return g_strdup(g_strchomp(text));
}

static void
clean_up(Run *run)
{
    helper_end(&run->init, END_MILLISECONDS);
    if (run->handles.init >= 0)
        syscall(SYS_pidfd_send_signal, run->handles.init, SIGKILL, NULL, 0);
    helper_end(&run->relay, END_MILLISECONDS);
    helper_end(&run->gate, END_MILLISECONDS);

    run->outcome->diagnostics = read_diagnostics(run);
    g_clear_fd(&run->handles.init, NULL);
    g_clear_fd(&run->handles.network, NULL);
    g_clear_fd(&run->diagnostics[0], NULL);
    g_clear_fd(&run->diagnostics[1], NULL);
    signals_release(&run->signals);
}

/* The helper that failed knows the cause better than the launcher, which only saw it go. */
static void
explain(const GError *failure, const char *diagnostics, const JailPrograms *programs,
        GError **error)
{
    if (diagnostics == NULL) {
        g_set_error_literal(error, JAIL_ERROR, 0, failure->message);
        return;
    }
    g_autofree char *advice = bubblewrap_advise(programs->bubblewrap, diagnostics);
    g_autofree char *cause = g_strdelimit(g_strdup(diagnostics), "\n", ' ');
    g_set_error(error, JAIL_ERROR, 0, "cannot make the Jail (%s).%s%s", cause,
                advice != NULL ? " " : "", advice != NULL ? advice : "");
}

Outcome *
jail_run(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs, int hold,
         GError **error)
{
    g_autoptr(Outcome) outcome = outcome_new();
    Run run = {
        .init = HELPER_NONE,
        .gate = HELPER_NONE,
        .relay = HELPER_NONE,
        .handles = {-1, -1},
        .signals = {.init = &run.init, .relay = &run.relay},
        .diagnostics = {-1, -1},
        .outcome = outcome,
    };
    if (!signals_catch(&run.signals, error))
        return NULL;

    g_autoptr(GError) failure = NULL;
    Packet go = packet_make(PACKET_START, 0);
    bool started = g_unix_open_pipe(run.diagnostics, FD_CLOEXEC, &failure) &&
                   start(&run, policy, plan, programs, hold, &go, &failure);
    packet_close_fds(&go);
    if (started) {
        supervise(&run);
        let_helpers_finish(&run);
    }
    clean_up(&run);

    if (!started) {
        explain(failure, outcome->diagnostics, programs, error);
        return NULL;
    }
    return g_steal_pointer(&outcome);
}
