#include "jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/guard/journal.h"
#include "jail/mounts/builder.h"
#include "jail/mounts/etc.h"
#include "jail/net/denials.h"
#include "jail/net/gate.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/policy/plan.h"
#include "jail/start/guard.h"
#include "jail/start/podman.h"
#include "jail/start/sandbox.h"
#include "jail/start/script.h"
#include "jail/start/signals.h"
#include "jail/start/streams.h"
#include "jail/sys/error.h"

#define START_MILLISECONDS 30000
#define START_TRIES 20
#define END_MILLISECONDS 5000
#define SCAN_SECONDS (10 * GUARD_SCAN_SECONDS) /* for all its views */
#define SIGNAL_DELAY_MILLISECONDS 500
#define DIAGNOSTICS_SIZE_MAX 16384

struct Jail {
    Frame *frame;
    Etc *etc;
    Helper gate;
    Helper relays[RELAY_KINDS]; /* each runs only if the Policy needs it */
    Helper guard;               /* runs only if guarding_is_needed */
    Helper builder;
    Helper terminal;
    int terminal_record; /* or -1 */
    Containers containers;

    Signals signals;

    int browsing; /* a listening socket, or -1 */
    const Policy *policy;
    const JailPrograms *programs;
    bool gate_finished;
    bool guard_finished;
    Outcome *outcome;
};

static void
denial_clear(void *denial)
{
    g_free(((Denial *)denial)->host);
    g_free(((Denial *)denial)->reason);
}

static Outcome *
outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    outcome->status = outcome->journal = -1;
    outcome->survey = survey_new();
    outcome->denials = g_array_new(FALSE, FALSE, sizeof(Denial));
    g_array_set_clear_func(outcome->denials, denial_clear);

    return outcome;
}

void
outcome_mark_shown(const Outcome *outcome)
{
    journal_mark_shown(outcome->journal);
}

void
outcome_free(Outcome *outcome)
{
    g_clear_fd(&outcome->journal, NULL);
    g_array_unref(outcome->denials);
    survey_free(outcome->survey);

    g_free(outcome->leftover);
    g_free(outcome->diagnostics);
    g_free(outcome);
}

GPtrArray *
jail_plan(const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_autofree char *init = g_build_filename(programs->libexec, "slop-init", NULL);
    return plan_new(policy, init, error);
}

/* Waits for an answer of this @kind. Sets @fd, if given, to its descriptor. */
static bool
await(const Helper *helper, PacketKind kind, const char *who, int *fd, GError **error)
{
    Packet answer;
    bool answered = channel_receive(helper->channel, &answer, START_MILLISECONDS);
    if (fd != NULL)
        *fd = g_steal_fd(&answer.fds[0]);
    packet_close_fds(&answer);
    if (answered && answer.kind == PACKET_STALE) {
        g_set_error(error, JAIL_ERROR, JAIL_ERROR_STALE,
                    "the outer Jail's masks keep changing. Try again.");
        return false;
    }
    if (!answered || answer.kind != (int32_t)kind) {
        g_set_error(error, JAIL_ERROR, 0, "%s did not start, and did not say why.", who);
        return false;
    }
    return true;
}

static void
let_enter(const Helper *helper, int namespace, int init, int containers)
{
    Packet enter = packet_make(PACKET_ENTER, 0);
    enter.fds[0] = namespace;
    enter.fds[1] = init;
    enter.fds[2] = containers;
    channel_send(helper->channel, &enter, false);
}

/* Returns false if it takes too long, or the user gives up. @signals may be NULL. */
static bool
await_guard(const Helper *guard, const Signals *signals)
{
    struct pollfd ready = {.fd = guard->channel, .events = POLLIN};
    for (int left = SCAN_SECONDS * 1000 / SIGNAL_DELAY_MILLISECONDS; left > 0; left--) {
        if (poll(&ready, 1, SIGNAL_DELAY_MILLISECONDS) > 0)
            return true;
        if (signals != NULL && signals_ask_to_end(signals))
            break;
    }
    return false;
}

static bool
await_survey(const Helper *guard, const Signals *signals, Survey *survey, GError **error)
{
    if (!await_guard(guard, signals)) {
        g_set_error(error, JAIL_ERROR, 0,
                    "the scan for secrets was interrupted. Nothing was launched.");
        kill(guard->pid, SIGKILL);
        return false;
    }

    g_autofd int report = -1;
    if (!await(guard, PACKET_READY, "the guard", &report, error))
        return false;
    guarding_read_report(report, survey);
    return true;
}

Survey *
jail_survey(const Policy *policy, const JailPrograms *programs, GError **error)
{
    Helper guard = HELPER_NONE;
    g_autoptr(Survey) survey = survey_new();
    bool done = guarding_start(&guard, policy, programs, STDERR_FILENO, NULL, error) &&
                await_survey(&guard, NULL, survey, error);
    helper_end(&guard, END_MILLISECONDS);
    return done ? g_steal_pointer(&survey) : NULL;
}

static bool
start_builder(Jail *jail, const GPtrArray *plan, GError **error)
{
    return builder_start(&jail->builder, jail->policy, plan, jail->etc->path, jail->frame->mounts,
                         jail->frame->diagnostics[1], error);
}

/* The copy is checked while the builder gathers. If it is out of date, that starts over. */
static bool
settle_etc(Jail *jail, const GPtrArray *plan, GError **error)
{
    if (jail->etc != NULL && etc_check(jail->etc))
        return true;
    helper_end(&jail->builder, END_MILLISECONDS);
    g_clear_pointer(&jail->etc, etc_free);
    return (jail->etc = etc_new(jail->policy, plan, error)) != NULL &&
           start_builder(jail, plan, error);
}

/* The builder must not enter before init says that bubblewrap has finished. */
static bool
start_mounting(Jail *jail, const Policy *policy, const GPtrArray *plan, Packet *go, GError **error)
{
    Frame *frame = jail->frame;
    int diagnostics = frame->diagnostics[1];
    jail->etc = etc_find(policy, plan);
    if ((!policy->is_nested && !launch_dir_create(policy->launch_dir, error)) ||
        !frame_await(frame, error) || (jail->etc != NULL && !start_builder(jail, plan, error)) ||
        (guarding_is_needed(policy) &&
         !guarding_start(&jail->guard, policy, jail->programs, diagnostics, &go->fds[START_GUARD],
                         error)) ||
        !settle_etc(jail, plan, error) ||
        !await(&frame->init, PACKET_READY, "the Jail", NULL, error))
        return false;
    channel_tell(jail->builder.channel, PACKET_ENTER, 0);
    return true;
}

/* They start while the builder mounts. */
static bool
start_helpers(Jail *jail, const Policy *policy, Packet *go, GError **error)
{
    const JailPrograms *programs = jail->programs;
    g_autofree char *terminal = g_build_filename(programs->libexec, "slop-terminal", NULL);
    int diagnostics = jail->frame->diagnostics[1];

    return (policy->is_nested ||
            sandbox_start(&jail->gate, jail->relays, policy, programs, diagnostics, error)) &&
           containers_start(&jail->containers, policy, programs, diagnostics, error) &&
           streams_connect(&jail->terminal, &jail->terminal_record, terminal, policy->title,
                           diagnostics, go, error);
}

static bool
await_relays(const Jail *jail, GError **error)
{
    for (int i = 0; i < RELAY_KINDS; i++)
        if (jail->relays[i].pid != 0 &&
            !await(&jail->relays[i], PACKET_READY, "the relay", NULL, error))
            return false;
    return true;
}

/* Init runs nothing until it gets PACKET_RUN, and that is sent only once the others stand. The
 * guard must not enter before the builder says that the mounts are made. */
static bool
start(Jail *jail, const Policy *policy, const GPtrArray *plan, const JailStart *how, Packet *go,
      GError **error)
{
    let_enter(&jail->gate, jail->frame->network, jail->frame->process, -1);
    for (int i = 0; i < RELAY_KINDS; i++)
        let_enter(&jail->relays[i], jail->frame->network, jail->frame->process, -1);
    g_clear_fd(&jail->frame->network, NULL);
    go->fds[START_CONF] = script_write(policy, plan, error);
    if (go->fds[START_CONF] < 0 || !await(&jail->builder, PACKET_READY, "the Jail", NULL, error))
        return false;

    g_autoptr(Survey) survey = survey_new();
    let_enter(&jail->guard, jail->frame->mounts, jail->frame->process, jail->containers.ended);
    Packet with_hold = *go;
    with_hold.fds[START_HOLD] = how->hold;
    channel_send(jail->frame->init.channel, &with_hold, false);
    if ((!policy->is_nested && !await(&jail->gate, PACKET_READY, "the Gate", NULL, error)) ||
        !await_relays(jail, error) ||
        (jail->guard.pid != 0 && !await_survey(&jail->guard, &jail->signals, survey, error)))
        return false;

    containers_enter(&jail->containers, jail->frame->mounts, jail->frame->process);
    if (jail->containers.supervisor.pid != 0 &&
        !await(&jail->containers.supervisor, PACKET_READY, "the Podman filter", NULL, error))
        return false;
    if (how->announce != NULL && !how->announce(survey, how->data, error))
        return false;

    channel_tell(jail->frame->init.channel, PACKET_RUN, 0);
    return await(&jail->frame->init, PACKET_STARTED, "the Jail", &jail->browsing, error);
}

static void
note_denial(Outcome *outcome, const Packet *packet)
{
    if (outcome->denials->len == DENIALS_MAX)
        return;
    Denial denial = {g_strdup(packet->text), (uint16_t)packet->value,
                     *packet->reason != '\0' ? g_strdup(packet->reason) : NULL};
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
hear_gate(Jail *jail)
{
    Packet packet;
    if (!hear(&jail->gate, &packet))
        return;
    if (packet.kind == PACKET_FINISHED) {
        jail->gate_finished = true;
        jail->outcome->denials_untold = packet.value;
    } else if (packet.kind == PACKET_CUT) {
        jail->outcome->bytes_unsent = true;
    } else {
        note_denial(jail->outcome, &packet);
    }
}

/* It only ever says that it is leaving as it should. */
static void
hear_relay(Jail *jail, Helper *relay)
{
    Packet packet;
    jail->outcome->relay_died |= !hear(relay, &packet);
    g_clear_fd(&relay->channel, NULL);
}

/* Without it, a secret that appears stays visible, and git's protections wear off. */
static void
hear_guard(Jail *jail)
{
    Packet packet;
    if (channel_receive(jail->guard.channel, &packet, 0)) {
        guarding_read_report(packet.fds[0], jail->outcome->survey);
        jail->outcome->journal = g_steal_fd(&packet.fds[1]);
        packet_close_fds(&packet);
        jail->guard_finished = true;
        g_clear_fd(&jail->frame->mounts, NULL);
        /* Left open, so that the guard takes the mounts down only after this process has ended. */
        jail->guard.channel = -1;
    } else if (errno == EAGAIN) {
        return;
    }

    g_clear_fd(&jail->guard.channel, NULL);
    jail->outcome->guard_died |= !jail->guard_finished;
    if (!jail->guard_finished)
        channel_tell(jail->frame->init.channel, PACKET_END, 0);
}

static void
hear_init(Jail *jail)
{
    Packet packet;
    if (!hear(&jail->frame->init, &packet))
        return;
    if (packet.kind == PACKET_STOPPED)
        signals_follow_stop(&jail->signals);
    if (packet.kind == PACKET_UNGUARDED && jail->guard.pid != 0) {
        jail->outcome->guard_stalled = jail->guard.channel >= 0;
        kill(jail->guard.pid, SIGKILL);
    }
    if (packet.kind == PACKET_LEFT && jail->outcome->leftover == NULL)
        jail->outcome->leftover = g_strndup(packet.text, sizeof packet.text);
    if (packet.kind == PACKET_EXITED)
        jail->outcome->status = packet.value & 0xff;
}

JailEvent
jail_wait(Jail *jail, int also, int *request)
{
    while (jail->frame->init.channel >= 0 && jail->outcome->status < 0) {
        struct pollfd watched[] = {
            {.fd = jail->signals.fd, .events = POLLIN},
            {.fd = jail->gate.channel, .events = POLLIN},
            {.fd = jail->frame->init.channel, .events = POLLIN},
            {.fd = also},
            {.fd = jail->browsing, .events = POLLIN},
            {.fd = jail->relays[RELAY_PORTS].channel},
            {.fd = jail->guard.channel, .events = POLLIN},
            {.fd = jail->relays[RELAY_SEAL].channel},
            {.fd = jail->terminal_record >= 0 ? jail->terminal.channel : -1},
        };
        poll(watched, G_N_ELEMENTS(watched), -1);
        if (watched[0].revents != 0)
            signals_pass_on(&jail->signals);
        if (watched[1].revents != 0)
            hear_gate(jail);
        if (watched[5].revents != 0)
            hear_relay(jail, &jail->relays[RELAY_PORTS]);
        if (watched[7].revents != 0)
            hear_relay(jail, &jail->relays[RELAY_SEAL]);
        if (watched[6].revents != 0)
            hear_guard(jail);
        if (watched[8].revents != 0)
            streams_restore(&jail->terminal_record, jail->frame->diagnostics[1]);
        if (watched[2].revents != 0)
            hear_init(jail);
        else if (watched[3].revents != 0)
            return JAIL_WATCHED;
        else if (watched[4].revents != 0 &&
                 (*request = accept4(jail->browsing, NULL, NULL, SOCK_CLOEXEC)) >= 0)
            return JAIL_BROWSES;
    }
    /* Init was killed. Until the kernel has killed the rest too, the command may save a login. */
    if (jail->outcome->status < 0) {
        jail->outcome->status = 128 + SIGKILL;
        poll(&(struct pollfd){.fd = jail->frame->process, .events = POLLIN}, 1, END_MILLISECONDS);
    }
    channel_tell(jail->gate.channel, PACKET_EXITED, 0);
    channel_tell(jail->guard.channel, PACKET_EXITED, 0);
    return JAIL_ENDED;
}

const Frame *
jail_frame(const Jail *jail)
{
    return jail->frame;
}

void
jail_call_back(Jail *jail, const char *host, uint16_t port, const char *target)
{
    g_autofree char *request = g_strconcat(host, " ", target, NULL);
    Packet packet = packet_make(PACKET_CALL_BACK, port);
    packet.fds[0] = helper_memory_file(request, strlen(request), NULL);
    channel_send(jail->frame->init.channel, &packet, false);
    packet_close_fds(&packet);
}

static void
hear_terminal(Jail *jail)
{
    Packet packet;
    if (hear(&jail->terminal, &packet) && packet.kind == PACKET_FINISHED)
        jail->signals.interrupt_was_typed |= packet.value != 0;
}

/* The terminal relay has the command's last output to show, and the Gate its last bytes to send.
 * Closing their channels tells them that nobody waits any more. */
static void
let_helpers_finish(Jail *jail)
{
    gint64 deadline = g_get_monotonic_time() + (GATE_LINGER_SECONDS + 1) * G_TIME_SPAN_SECOND;
    bool patient = true;
    while (patient &&
           (jail->terminal.channel >= 0 || (jail->gate.channel >= 0 && !jail->gate_finished))) {
        struct pollfd watched[] = {
            {.fd = jail->terminal.channel, .events = POLLIN},
            {.fd = jail->gate.channel, .events = POLLIN},
        };
        /* A signal that only just missed the command does not cut its output short. */
        if (poll(watched, G_N_ELEMENTS(watched), SIGNAL_DELAY_MILLISECONDS) == 0)
            patient = g_get_monotonic_time() < deadline && !signals_ask_to_end(&jail->signals);
        if (watched[0].revents != 0)
            hear_terminal(jail);
        if (watched[1].revents != 0)
            hear_gate(jail);
    }
    jail->outcome->gate_died = patient && !jail->gate_finished;
    jail->outcome->bytes_unsent |= !patient && !jail->gate_finished;
    jail->outcome->interrupted =
        jail->outcome->status == 128 + SIGINT && jail->signals.interrupt_was_typed;
}

/* One that is not waited for goes on, and the next launch shows its report. */
static void
let_guard_finish(Jail *jail)
{
    if (jail->guard.channel >= 0 && await_guard(&jail->guard, &jail->signals))
        hear_guard(jail);
    if (jail->outcome->guard_died && !jail->policy->is_nested) {
        helper_end(&jail->guard, END_MILLISECONDS);
        if (guarding_recover(&jail->guard, jail->policy, jail->programs,
                             jail->frame->diagnostics[1]))
            let_enter(&jail->guard, jail->frame->mounts, -1, -1);
        if (jail->guard.pid != 0 && await_guard(&jail->guard, &jail->signals))
            hear_guard(jail);
    }
    jail->outcome->is_unchecked = jail->policy->guard.project != NULL && !jail->guard_finished;

    /* The kernel takes its time over the guard's watches, and that need not be waited for. */
    g_clear_fd(&jail->guard.channel, NULL);
    jail->guard.pid = 0;
}

static char *
read_diagnostics(Jail *jail)
{
    char text[DIAGNOSTICS_SIZE_MAX] = "";
    if (poll(&(struct pollfd){.fd = jail->frame->diagnostics[0], .events = POLLIN}, 1, 0) <= 0 ||
        read(jail->frame->diagnostics[0], text, sizeof text - 1) <= 0)
        return NULL;
    return g_strdup(g_strchomp(text));
}

static Outcome *
clean_up(Jail *jail)
{
    frame_end(jail->frame);
    containers_finish(&jail->containers, jail->outcome->denials);
    helper_end(&jail->builder, END_MILLISECONDS);
    helper_end(&jail->terminal, END_MILLISECONDS);
    streams_restore(&jail->terminal_record, jail->frame->diagnostics[1]);
    helper_end(&jail->gate, END_MILLISECONDS);
    for (int i = 0; i < RELAY_KINDS; i++)
        helper_end(&jail->relays[i], END_MILLISECONDS);
    helper_end(&jail->guard, END_MILLISECONDS);
    if (jail->policy->launch_dir != NULL)
        launch_dir_remove(jail->policy->launch_dir);
    jail->outcome->diagnostics = read_diagnostics(jail);
    g_clear_fd(&jail->browsing, NULL);
    frame_free(jail->frame);
    g_clear_pointer(&jail->etc, etc_free);
    signals_release(&jail->signals);

    Outcome *outcome = jail->outcome;
    g_free(jail);
    return outcome;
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
    g_autofree char *advice = frame_advise(programs->bubblewrap, diagnostics);
    g_autofree char *cause = g_strdelimit(g_strdup(diagnostics), "\n", ' ');
    g_set_error(error, JAIL_ERROR, 0, "cannot make the Jail (%s).%s%s", cause,
                advice != NULL ? " " : "", advice != NULL ? advice : "");
}

static Frame *
take_frame(Frame *ahead, const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_autoptr(Frame) frame = ahead;
    if (frame != NULL && frame->may_nest == policy->may_nest &&
        frame->shares_network == policy->shares_network)
        return g_steal_pointer(&frame);

    FrameOrder order = {programs->bubblewrap, programs->libexec, policy->may_nest,
                        policy->shares_network};
    return frame_new(&order, error);
}

static Jail *
try_start(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs,
          const JailStart *how, bool *may_retry, GError **error)
{
    *may_retry = false;
    Frame *frame = take_frame(how->frame, policy, programs, error);
    if (frame == NULL)
        return NULL;

    Jail *jail = g_new(Jail, 1);
    *jail = (Jail){
        .frame = frame,
        .gate = HELPER_NONE,
        .relays = {HELPER_NONE, HELPER_NONE},
        .builder = HELPER_NONE,
        .terminal = HELPER_NONE,
        .terminal_record = -1,
        .guard = HELPER_NONE,
        .containers = CONTAINERS_NONE,
        .signals = {.init = &frame->init, .terminal = &jail->terminal},
        .browsing = -1,
        .policy = policy,
        .programs = programs,
        .gate_finished = policy->is_nested,
        .outcome = outcome_new(),
    };

    g_autoptr(GError) failure = NULL;
    Packet go = packet_make(PACKET_START, policy->may_browse);
    bool started = signals_catch(&jail->signals, &failure) &&
                   start_mounting(jail, policy, plan, &go, &failure) &&
                   start_helpers(jail, policy, &go, &failure) &&
                   start(jail, policy, plan, how, &go, &failure);
    packet_close_fds(&go);
    if (started)
        return jail;

    *may_retry = g_error_matches(failure, JAIL_ERROR, JAIL_ERROR_STALE) &&
                 !signals_ask_to_end(&jail->signals);
    g_autoptr(Outcome) outcome = clean_up(jail);
    explain(failure, outcome->diagnostics, programs, error);
    return NULL;
}

Jail *
jail_start(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs,
           const JailStart *how, GError **error)
{
    JailStart next = *how;
    for (int tries = 1;; tries++) {
        bool may_retry;
        Jail *jail = try_start(policy, plan, programs, &next, &may_retry, error);
        if (jail != NULL || !may_retry || tries == START_TRIES)
            return jail;
        g_clear_error(error);
        next.frame = NULL;
    }
}

Outcome *
jail_finish(Jail *jail)
{
    containers_finish(&jail->containers, jail->outcome->denials); /* the guard waits for that */
    let_helpers_finish(jail);
    let_guard_finish(jail);
    return clean_up(jail);
}
