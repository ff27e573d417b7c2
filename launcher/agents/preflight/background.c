#include "launcher/agents/preflight/background.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/control.h"
#include "launcher/agents/preflight/config.h"
#include "launcher/host/say.h"
#include "vault/lock.h"

#define WAIT_HOURS 12
#define ASK_SECONDS 20
#define ASK_TRIES 5 /* a busy machine is no reason to end the sessions */
#define START_MILLISECONDS 60000
#define STOP_ROUNDS 100
#define STOP_MILLISECONDS 50
#define PAUSE_MILLISECONDS_MIN 500
#define PAUSE_MILLISECONDS_MAX 4000
#define QUIET_ROUNDS 3 /* a session is idle for a moment as it starts, and between two steps */

typedef struct {
    const char *program;
    const char *command;
    int signals;
    json_t *sessions; /* an array, as last listed; or NULL */
} Waiter;

static void
limit_time(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(ASK_SECONDS);
}

/* What the agent prints for these arguments, or NULL. The caller owns it. A SIGTERM ends the wait,
 * since an agent that is slow to exit would use up the time that is left for the report. */
static char *
ask_agent(const Waiter *waiter, const char *first, const char *second, const char *third)
{
    const char *words[] = {waiter->program, first, second, third, NULL};
    g_autofd int output = -1;
    if (!g_spawn_async_with_pipes(NULL, (char **)words, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, limit_time,
                                  NULL, NULL, NULL, &output, NULL, NULL))
        return NULL;

    g_autoptr(GString) text = g_string_new(NULL);
    struct pollfd watched[] = {{waiter->signals, POLLIN}, {output, POLLIN}};
    while (poll(watched, G_N_ELEMENTS(watched), ASK_SECONDS * 1000) > 0 &&
           watched[0].revents == 0) {
        char chunk[4096];
        ssize_t count = read(output, chunk, sizeof chunk);
        if (count <= 0)
            return g_strdup(text->str);
        g_string_append_len(text, chunk, count);
    }
    return NULL;
}

static const char *
text_at(const json_t *session, const char *key)
{
    const char *text = json_string_value(json_object_get(session, key));
    return text != NULL ? text : "";
}

static gint64
start_of(const json_t *session)
{
    return json_integer_value(json_object_get(session, "startedAt"));
}

static bool
has_status(const json_t *session, const char *status)
{
    return g_str_equal(text_at(session, "status"), status);
}

/* The list has those of other launches too, but the daemon's @roster is this Jail's own. A session
 * has a status only while it has a process here. */
static bool
is_ours(const Waiter *waiter, const json_t *roster, const json_t *session)
{
    const char *id = text_at(session, "id");
    for (size_t i = 0; i < json_array_size(waiter->sessions); i++)
        if (g_str_equal(text_at(json_array_get(waiter->sessions, i), "id"), id))
            return true;
    return g_str_equal(text_at(session, "kind"), "background") &&
           (!has_status(session, "") ||
            json_object_get(json_object_get(roster, "workers"), id) != NULL);
}

static bool
list_sessions(Waiter *waiter)
{
    g_autofree char *text = ask_agent(waiter, "agents", "--json", "--all");
    json_auto_t *all = text != NULL ? json_loads(text, 0, NULL) : NULL;
    if (!json_is_array(all))
        return false;

    g_autofree char *path = g_strconcat(g_getenv("CLAUDE_CONFIG_DIR"), "/daemon/roster.json", NULL);
    json_auto_t *roster = path != NULL ? json_load_file(path, 0, NULL) : NULL;
    json_t *ours = json_array();
    size_t i;
    json_t *session;
    json_array_foreach(all, i, session)
        if (is_ours(waiter, roster, session))
            json_array_append(ours, session);
    json_decref(waiter->sessions);
    waiter->sessions = ours;
    return true;
}

static bool
is_busy(const json_t *session)
{
    if (has_status(session, ""))
        return g_str_equal(text_at(session, "state"), "working") &&
               g_get_real_time() / 1000 - start_of(session) < START_MILLISECONDS;
    return !has_status(session, "idle") && !has_status(session, "waiting");
}

static bool
any_is_busy(const json_t *sessions)
{
    for (size_t i = 0; i < json_array_size(sessions); i++)
        if (is_busy(json_array_get(sessions, i)))
            return true;
    return false;
}

static bool
is_told_to_end(const Waiter *waiter, int milliseconds)
{
    return poll(&(struct pollfd){waiter->signals, POLLIN}, 1, milliseconds) > 0;
}

/* Returns whether all have come to rest. */
static bool
wait_for_sessions(Waiter *waiter)
{
    gint64 deadline = g_get_monotonic_time() + WAIT_HOURS * G_TIME_SPAN_HOUR;
    int pause = 0;
    bool has_told = false;
    for (int quiet = 0, failures = 0; quiet < QUIET_ROUNDS;) {
        if (is_told_to_end(waiter, pause) || g_get_monotonic_time() > deadline ||
            failures == ASK_TRIES)
            return false;
        failures = list_sessions(waiter) ? 0 : failures + 1;
        if (failures > 0)
            continue;
        quiet = any_is_busy(waiter->sessions) ? 0 : quiet + 1;
        if (quiet == 0 && !has_told)
            say("slop: background sessions end with their launch, so this one waits for them, for up to %d hours. Ctrl-C stops them; Ctrl-Z and bg give you the terminal.",
                WAIT_HOURS);
        has_told |= quiet == 0;
        pause = CLAMP(quiet > 0 ? 0 : 2 * pause, PAUSE_MILLISECONDS_MIN, PAUSE_MILLISECONDS_MAX);
    }
    return true;
}

/* Returns whether all have finished. */
static bool
report_sessions(const Waiter *waiter, bool are_at_rest)
{
    bool are_finished = are_at_rest;
    for (size_t i = 0; i < json_array_size(waiter->sessions); i++) {
        const json_t *session = json_array_get(waiter->sessions, i);
        g_autofree char *id = say_as_word(text_at(session, "id"));
        bool is_done =
            has_status(session, "idle") || g_str_equal(text_at(session, "state"), "done");
        const char *fate = has_status(session, "waiting") ? "needs your answer, and was stopped"
                           : !are_at_rest                 ? "was stopped, and may not have finished"
                           : is_done                      ? "has ended its turn"
                                                          : "has failed";
        are_finished &= is_done;
        say("slop: background session \"%.60s\" %s. To open it: %s attach %s",
            text_at(session, "name"), fate, waiter->command, id);
    }
    if (waiter->sessions == NULL)
        say("slop: any background session was stopped with the launch. To go on with it: %s agents",
            waiter->command);
    return are_finished;
}

static bool
is_running(const char *program)
{
    g_autofree char *real = path_real(program);
    g_auto(GStrv) links = path_glob("/proc", "[0-9]*/exe");
    for (char **link = links; *link != NULL; link++) {
        g_autofree char *target = g_file_read_link(*link, NULL);
        if (g_strcmp0(target, real) == 0)
            return true;
    }
    return false;
}

bool
background_goes_on(const char *program)
{
    static int lock = -1;
    if (lock < 0)
        lock = open(PREFLIGHT_CONFIG_PATH, O_RDONLY | O_CLOEXEC);
    return is_running(program) && flock(lock, LOCK_EX | LOCK_NB) == 0;
}

/* Waits a moment for its processes, or init would name them as left over. */
static void
stop_daemon(const Waiter *waiter)
{
    g_free(ask_agent(waiter, "daemon", "stop", "--any"));
    for (int i = 0; i < STOP_ROUNDS; i++)
        if (is_told_to_end(waiter, STOP_MILLISECONDS) || !is_running(waiter->program))
            return;
}

/* Of two daemons that start together in one state directory, one gives up, though it is in another
 * Jail. So launches take turns. A Jail can hold the lock, so it is optional. */
static int
take_turn(void)
{
    g_autofree char *path = g_strconcat(g_getenv("CLAUDE_CONFIG_DIR"), "/.slop-turn", NULL);
    int fd = path != NULL ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
    lock_or_say(fd, START_MILLISECONDS / 1000, "start its background session");
    return fd;
}

/* The @turn, if there is one, lasts as long as the @agent. */
static _Noreturn void
hold(Waiter *waiter, int agent, int turn, const sigset_t *ending)
{
    setsid();
    dup2(agent, STDIN_FILENO);
    dup2(turn >= 0 ? turn : STDERR_FILENO, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    signal(SIGPIPE, SIG_IGN);
    waiter->signals = signalfd(-1, ending, SFD_CLOEXEC);
    kill(1, SIGUSR1);
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, -1));
    dup2(STDERR_FILENO, STDOUT_FILENO);

    g_autofree char *sockets = g_strdup_printf("/tmp/cc-daemon-%u", getuid());
    if (access(sockets, F_OK) < 0)
        _exit(0);
    bool are_at_rest = wait_for_sessions(waiter);
    bool are_finished = report_sessions(waiter, are_at_rest);
    if (are_at_rest)
        stop_daemon(waiter);
    _exit(are_finished ? 0 : 1);
}

int
background_start(const char *program, const char *command, const char *const *arguments)
{
    bool starts_one =
        g_strv_contains(arguments, "--bg") || g_strv_contains(arguments, "--background");
    g_autofd int turn = starts_one ? take_turn() : -1;
    sigset_t ending, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, &before);
    g_autofd int agent = (int)syscall(SYS_pidfd_open, getpid(), 0);
    pid_t child = agent >= 0 ? fork() : -1;
    if (child == 0)
        hold(&(Waiter){program, command}, agent, turn, &ending);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child > 0 ? (int)syscall(SYS_pidfd_open, child, 0) : -1;
}
