#include "jail/jail.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/mounts/builder.h"
#include "jail/mounts/etc.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/policy/plan.h"
#include "jail/start/failure.h"
#include "jail/start/helpers.h"

#define START_TRIES 20
#define CALLBACK_SIZE_MAX 8192
#define DIAGNOSTICS_SIZE_MAX 16384

struct Jail {
    const Policy *policy;
    Frame *frame;
    Etc *etc;
    Helper builder;
    Helpers helpers;
    int browsing;  /* a listening socket, or -1 */
    int callbacks; /* or -1 */
    uint16_t callback_port;
};

GPtrArray *
jail_plan(const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_autofree char *init = g_build_filename(programs->libexec, "slop-init", NULL);
    return plan_new(policy, init, error);
}

Survey *
jail_survey(const Policy *policy, const JailPrograms *programs, int findings, GError **error)
{
    Helpers helpers;
    helpers_init(&helpers, policy, programs, NULL, findings);
    bool done = helpers_start(&helpers, ENTERS_MOUNTS, error) &&
                helpers_await_ready(&helpers, ENTERS_MOUNTS, error);
    g_autoptr(Outcome) outcome = helpers_end(&helpers);
    return done ? outcome_take_survey(outcome) : NULL;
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
    helper_end(&jail->builder, HELPER_END_MILLISECONDS);
    g_clear_pointer(&jail->etc, etc_free);
    return (jail->etc = etc_new(jail->policy, plan, error)) != NULL &&
           start_builder(jail, plan, error);
}

/* The guard scans meanwhile. The builder must not enter before init says that bubblewrap has
 * finished. */
static bool
begin_mounting(Jail *jail, const GPtrArray *plan, GError **error)
{
    const char *launch_dir = jail->policy->launch_dir;
    jail->etc = etc_find(jail->policy, plan);
    if ((launch_dir != NULL && !launch_dir_create(launch_dir, error)) ||
        !frame_await(jail->frame, error) ||
        (jail->etc != NULL && !start_builder(jail, plan, error)) ||
        !helpers_start(&jail->helpers, ENTERS_MOUNTS, error) || !settle_etc(jail, plan, error) ||
        !helper_await(&jail->frame->init, PACKET_READY, "the Jail", NULL, error))
        return false;
    channel_tell(jail->builder.channel, PACKET_ENTER, 0);
    return true;
}

/* They start while the builder mounts. */
static bool
start_other_helpers(Jail *jail, GError **error)
{
    if (!helpers_start(&jail->helpers, ENTERS_NETWORK, error) ||
        !helpers_start(&jail->helpers, ENTERS_MASKED_MOUNTS, error) ||
        !helpers_start(&jail->helpers, ENTERS_NOTHING, error))
        return false;
    helpers_let_enter(&jail->helpers, ENTERS_NETWORK);
    return true;
}

/* slop-blocked is named apart, since it is also mounted elsewhere. */
static void
add_executables(GString *conf, const Policy *policy, const GPtrArray *plan)
{
    const char *const own[] = {PLAN_INIT_PATH, POLICY_BIN_PATH, POLICY_LIBEXEC_PATH,
                               POLICY_BLOCKED_PATH};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        conf_add(conf, INIT_CONF_EXECUTABLE, own[i]);
    conf_add_all(conf, INIT_CONF_EXECUTABLE, policy->programs.allowed);
    for (unsigned i = 0; i < plan->len; i++)
        if (((const Step *)plan->pdata[i])->kind == STEP_LOADER)
            conf_add(conf, INIT_CONF_EXECUTABLE, ((const Step *)plan->pdata[i])->target);
}

static bool
is_replaced(const char *variable, const GPtrArray *variables)
{
    for (unsigned i = 0; variables != NULL && i < variables->len; i++) {
        const Secret *other = variables->pdata[i];
        if (strncmp((const char *)other->bytes, variable, strcspn(variable, "=") + 1) == 0)
            return true;
    }
    return false;
}

/* Straight from guarded memory. Without a @name, the secret has its own. */
static bool
append_variable(int fd, const char *name, const Secret *secret)
{
    return lseek(fd, 0, SEEK_END) >= 0 && dprintf(fd, INIT_CONF_VARIABLE "=") > 0 &&
           (name == NULL || dprintf(fd, "%s=", name) > 0) && secret_write(secret, fd) &&
           write(fd, "", 1) == 1;
}

/* Init's configuration, in a memfd that holds the secrets too; or -1. The caller owns it. */
static int
write_init_conf(const Policy *policy, const GPtrArray *plan, const GPtrArray *variables,
                GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, INIT_CONF_PROGRAM, policy->program);
    conf_add(conf, INIT_CONF_PRELUDE, policy->prelude);
    conf_add(conf, INIT_CONF_DIRECTORY, policy->directory);
    for (char **argument = policy->arguments; *argument != NULL; argument++)
        conf_add(conf, INIT_CONF_ARGUMENT, *argument);
    for (char **variable = policy->environment; *variable != NULL; variable++)
        if (!is_replaced(*variable, variables))
            conf_add(conf, INIT_CONF_VARIABLE, *variable);
    for (unsigned i = 0; i < policy->presets->len; i++) {
        const Link *preset = policy->presets->pdata[i];
        conf_add(conf, INIT_CONF_PRESET_FILE, preset->path);
        conf_add(conf, INIT_CONF_PRESET_JSON, preset->text);
    }
    for (unsigned i = 0; i < policy->persistent_links->len; i++) {
        const Link *link = policy->persistent_links->pdata[i];
        conf_add(conf, INIT_CONF_LINK_PATH, link->path);
        conf_add(conf, INIT_CONF_LINK_TEXT, link->text);
    }
    if (policy->programs.is_closed)
        add_executables(conf, policy, plan);

    g_autofd int fd = helper_memfd(conf->str, conf->len, error);
    if (fd < 0)
        return -1;
    bool written =
        policy->secret == NULL || append_variable(fd, policy->secret_variable, policy->secret);
    for (unsigned i = 0; written && variables != NULL && i < variables->len; i++)
        written = append_variable(fd, NULL, variables->pdata[i]);
    return written ? g_steal_fd(&fd) : fail_negative(error, "cannot hand over the credential: %m");
}

/* Neither the guard nor init goes on before the builder says that the mounts are made. */
static bool
finish_mounting(Jail *jail, const GPtrArray *plan, const JailStart *how, GError **error)
{
    g_autofd int conf = write_init_conf(jail->policy, plan, how->variables, error);
    if (conf < 0 || !helper_await(&jail->builder, PACKET_READY, "the Jail", NULL, error))
        return false;
    helpers_let_enter(&jail->helpers, ENTERS_MOUNTS);

    g_autofd int terminal = g_steal_fd(&jail->helpers.init_to_terminal);
    g_autofd int guard = g_steal_fd(&jail->helpers.init_to_guard);
    Packet start = packet_make(PACKET_START, jail->policy->may_browse);
    for (int stream = START_STDIN; stream <= START_STDERR; stream++)
        start.fds[stream] = isatty(stream) ? -1 : stream;
    start.fds[START_CONF] = conf;
    start.fds[START_TERMINAL] = terminal;
    start.fds[START_HOLD] = how->hold;
    start.fds[START_GUARD] = guard;
    channel_send(jail->frame->init.channel, &start, false);
    return true;
}

/* Init runs nothing until it gets PACKET_RUN, and that is sent only once every helper is ready. */
static bool
run_command(Jail *jail, const JailStart *how, GError **error)
{
    if (!helpers_await_ready(&jail->helpers, ENTERS_NETWORK, error) ||
        !helpers_await_ready(&jail->helpers, ENTERS_MOUNTS, error))
        return false;
    helpers_let_enter(&jail->helpers, ENTERS_MASKED_MOUNTS);

    g_autoptr(Survey) survey = outcome_take_survey(jail->helpers.outcome);
    if (!helpers_await_ready(&jail->helpers, ENTERS_MASKED_MOUNTS, error) ||
        (how->announce != NULL && !how->announce(survey, how->data, error)))
        return false;
    channel_tell(jail->frame->init.channel, PACKET_RUN, 0);
    return helper_await(&jail->frame->init, PACKET_STARTED, "the Jail", &jail->browsing, error);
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
    helper_end(&jail->builder, HELPER_END_MILLISECONDS);
    Outcome *outcome = helpers_end(&jail->helpers);
    if (jail->policy->launch_dir != NULL)
        launch_dir_remove(jail->policy->launch_dir);
    outcome->diagnostics = read_diagnostics(jail);
    g_clear_fd(&jail->browsing, NULL);
    frame_free(jail->frame);
    g_clear_pointer(&jail->etc, etc_free);
    signals_release(&jail->helpers.signals);
    outcome->ending = jail->helpers.signals.ending;
    g_free(jail);
    return outcome;
}

/* The helper that failed knows the cause better than the launcher, which only saw it go. */
static void
explain(const GError *failure, const char *diagnostics, const JailPrograms *programs,
        GError **error)
{
    if (diagnostics == NULL) {
        fail_with(error, "%s", failure->message);
        return;
    }
    g_autofree char *advice = start_failure_advise(programs->bubblewrap, diagnostics);
    g_autofree char *cause = g_strdelimit(g_strdup(diagnostics), "\n", ' ');
    fail_with(error, "cannot make the Jail (%s).%s%s", cause, advice != NULL ? " " : "",
              advice != NULL ? advice : "");
}

static Frame *
take_frame(Frame *ahead, const Policy *policy, const JailPrograms *programs, GError **error)
{
    g_autoptr(Frame) frame = ahead;
    if (frame != NULL && frame->may_nest == policy->may_nest &&
        frame->shares_network == policy->shares_network)
        return g_steal_pointer(&frame);

    FrameOptions options = {programs->bubblewrap, programs->libexec, policy->may_nest,
                            policy->shares_network};
    return frame_new(&options, error);
}

static Jail *
try_start(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs,
          const JailStart *how, bool *may_retry, GError **error)
{
    Frame *frame = take_frame(how->frame, policy, programs, error);
    if (frame == NULL)
        return NULL;

    Jail *jail = g_new(Jail, 1);
    *jail = (Jail){
        .policy = policy, .frame = frame, .builder = HELPER_NONE, .browsing = -1, .callbacks = -1};
    helpers_init(&jail->helpers, policy, programs, frame, how->findings);
    g_autoptr(GError) failure = NULL;
    if (signals_catch(&jail->helpers.signals, &frame->init, &failure) &&
        begin_mounting(jail, plan, &failure) && start_other_helpers(jail, &failure) &&
        finish_mounting(jail, plan, how, &failure) && run_command(jail, how, &failure))
        return jail;

    frame_end(frame);
    helpers_tell_exit(&jail->helpers, ENDS_CLEANING);
    helpers_finish(&jail->helpers, ENDS_CLEANING);
    g_autoptr(Outcome) outcome = clean_up(jail);
    *may_retry = g_error_matches(failure, SLOP_ERROR, ERROR_STALE) && outcome->ending == 0;
    /* The terminal's signal also ends a helper that has no session of its own yet. */
    if (outcome->ending != 0)
        fail_with(error, "the start was interrupted. Nothing was launched.");
    else
        explain(failure, outcome->diagnostics, programs, error);
    return NULL;
}

Jail *
jail_start(const Policy *policy, const GPtrArray *plan, const JailPrograms *programs,
           const JailStart *how, GError **error)
{
    JailStart next = *how;
    for (int tries = 1;; tries++) {
        bool may_retry = false;
        Jail *jail = try_start(policy, plan, programs, &next, &may_retry, error);
        if (jail != NULL || !may_retry || tries == START_TRIES)
            return jail;
        g_clear_error(error);
        next.frame = NULL;
    }
}

static void
hear_init(Jail *jail)
{
    Helpers *helpers = &jail->helpers;
    Packet packet;
    if (!channel_receive(jail->frame->init.channel, &packet, 0)) {
        if (errno != EAGAIN)
            g_clear_fd(&jail->frame->init.channel, NULL);
        return;
    }
    packet_close_fds(&packet);

    if (packet.kind == PACKET_STOPPED)
        signals_follow_stop(&helpers->signals);
    if (packet.kind == PACKET_UNGUARDED && helpers->processes[HELPER_GUARD].pid != 0) {
        helpers->outcome->guard_stalled = helpers->states[HELPER_GUARD] == HELPER_RUNNING;
        kill(helpers->processes[HELPER_GUARD].pid, SIGKILL);
    }
    if (packet.kind == PACKET_LEFT && helpers->outcome->leftover == NULL)
        helpers->outcome->leftover = g_strdup(packet.text);
    if (packet.kind == PACKET_EXITED)
        helpers->outcome->status = packet.value & 0xff;
}

void
jail_carry_callbacks(Jail *jail, int source, uint16_t port)
{
    jail->callbacks = source;
    jail->callback_port = port;
}

static void
carry_callback(Jail *jail)
{
    char request[CALLBACK_SIZE_MAX];
    ssize_t length = recv(jail->callbacks, request, sizeof request, MSG_DONTWAIT);
    if (length <= 0) {
        jail->callbacks = -1;
        return;
    }
    Packet packet = packet_make(PACKET_CALL_BACK, jail->callback_port);
    packet.fds[0] = helper_memfd(request, (size_t)length, NULL);
    channel_send(jail->frame->init.channel, &packet, false);
    packet_close_fds(&packet);
}

/* Returns whether there is an @event, and sets its @request. */
static bool
hear_outer_gate(Helpers *helpers, JailEvent *event, int *request)
{
    Packet packet;
    if (!channel_receive(helpers->outer_gate, &packet, 0)) {
        if (errno != EAGAIN)
            g_clear_fd(&helpers->outer_gate, NULL);
        return false;
    }
    bool is_wanted = request != NULL;
    *event = packet.kind == PACKET_CLIENT ? JAIL_CALLED : JAIL_LISTENS;
    if (is_wanted)
        *request = *event == JAIL_CALLED ? g_steal_fd(&packet.fds[0]) : (uint16_t)packet.value;
    packet_close_fds(&packet);
    return is_wanted;
}

JailEvent
jail_wait(Jail *jail, int also, int *request)
{
    enum {
        SIGNALS = HELPER_COUNT,
        CALLBACKS,
        INIT,
        ALSO,
        BROWSING,
        OUTER_GATE,
        GESTURES,
        RENEWALS
    };
    JailEvent event;
    Outcome *outcome = jail->helpers.outcome;
    while (jail->frame->init.channel >= 0 && outcome->status < 0) {
        struct pollfd watched[] = {
            [SIGNALS] = {jail->helpers.signals.fd, POLLIN},
            [CALLBACKS] = {jail->callbacks, POLLIN},
            [INIT] = {jail->frame->init.channel, POLLIN},
            [ALSO] = {also},
            [BROWSING] = {jail->browsing, POLLIN},
            [OUTER_GATE] = {jail->helpers.outer_gate, POLLIN},
            [GESTURES] = {jail->helpers.gestures, POLLIN},
            [RENEWALS] = {jail->helpers.renewals, POLLIN},
        };
        helpers_watch(&jail->helpers, watched);
        if (poll(watched, G_N_ELEMENTS(watched), jail->helpers.signals.is_roused ? 0 : -1) == 0)
            signals_stop_again(&jail->helpers.signals);
        if (watched[SIGNALS].revents != 0)
            signals_pass_on(&jail->helpers.signals);
        if (watched[CALLBACKS].revents != 0)
            carry_callback(jail);
        helpers_hear(&jail->helpers, watched);
        if (watched[INIT].revents != 0)
            hear_init(jail);
        else if (watched[ALSO].revents != 0)
            return JAIL_WATCHED;
        else if (watched[BROWSING].revents != 0 &&
                 (*request = accept4(jail->browsing, NULL, NULL, SOCK_CLOEXEC)) >= 0)
            return JAIL_BROWSES;
        else if (watched[OUTER_GATE].revents != 0 &&
                 hear_outer_gate(&jail->helpers, &event, request))
            return event;
        else if (watched[GESTURES].revents & POLLHUP)
            g_clear_fd(&jail->helpers.gestures, NULL);
        else if (watched[GESTURES].revents != 0 && (*request = jail->helpers.gestures) >= 0)
            return JAIL_GESTURE;
        else if (watched[RENEWALS].revents != 0 && read(jail->helpers.renewals, &(char){0}, 1) != 1)
            g_clear_fd(&jail->helpers.renewals, NULL);
        else if (watched[RENEWALS].revents != 0 && (*request = jail->helpers.renewals) >= 0)
            return JAIL_KEY_REFUSED;
    }
    /* Init was killed. Until the kernel has killed the rest too, the command may save a login. */
    if (outcome->status < 0) {
        outcome->status = 128 + SIGKILL;
        poll(&(struct pollfd){jail->frame->process, POLLIN}, 1, HELPER_END_MILLISECONDS);
    }
    g_clear_fd(&jail->helpers.outer_gate, NULL);
    g_clear_fd(&jail->helpers.gestures, NULL);
    g_clear_fd(&jail->helpers.renewals, NULL);
    helpers_tell_exit(&jail->helpers, ENDS_REPORTING);
    return JAIL_ENDED;
}

Helpers *
jail_helpers(Jail *jail)
{
    return &jail->helpers;
}

const Frame *
jail_frame(const Jail *jail)
{
    return jail->frame;
}

Outcome *
jail_finish(Jail *jail)
{
    Helpers *helpers = &jail->helpers;
    helpers_finish(helpers, ENDS_REPORTING);
    g_clear_fd(&jail->frame->mounts, NULL); /* the last to hold them takes them down: the guard */
    helpers->outcome->interrupted =
        helpers->outcome->status == 128 + SIGINT && helpers->signals.interrupt_was_typed;
    return clean_up(jail);
}
