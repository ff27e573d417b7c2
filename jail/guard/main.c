/* slop-guard: looks after the host's files that a Jail sees, as conf.h tells it to. It masks
 * secrets, keeps git from being turned against the host, and restores a protection that the host's
 * own change has removed.
 *
 * It scans while bubblewrap mounts, joins the Jail's mount namespace before the command starts, and
 * lasts as long as the Jail, whatever becomes of the launcher. It reads what a Jail has written,
 * and so can neither connect nor run a program. */
#include <errno.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/beside.h"
#include "jail/guard/calls.h"
#include "jail/guard/dispatch.h"
#include "jail/guard/drops.h"
#include "jail/guard/git/fallback.h"
#include "jail/guard/git/needs.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/writes.h"
#include "jail/guard/grants.h"
#include "jail/guard/hints.h"
#include "jail/guard/journal.h"
#include "jail/guard/locks.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/scan.h"
#include "jail/guard/secrets/claims.h"
#include "jail/guard/secrets/secrets.h"
#include "jail/guard/watch.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/loop.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/sys/spawn.h"
#include "vault/error.h"

#define SETTLE_MILLISECONDS 20
#define LEAVE_MILLISECONDS 100
#define POLL_MILLISECONDS 200 /* at the least */
#define POLL_PAUSES 5         /* after a poll, it waits this many times as long as that took */

static Watch jail, launcher, changes;
static Watch containers; /* they write where the Jail does, and end after it */
static bool must_check;
static gint64 poll_at;
static gint64 settle_at; /* or 0 */

static void
look_again(void)
{
    protected_restore();
    repositories_check();
    scan_again();
}

static void
handle_change(const Change *change)
{
    if (change == NULL) {
        look_again();
        return;
    }

    if ((change->events & (IN_CREATE | IN_MOVED_TO)) && protected_has_name(change->name))
        protected_restore();
    if (change->reasons & WATCH_GIT) {
        must_check |= repositories_need_check(change);
        if (g_str_equal(change->name, "index"))
            secrets_note_index();
    }
    if (((change->reasons & WATCH_TREE) || g_str_equal(change->name, GUARD_WORKTREES)) &&
        !(change->events & IN_MODIFY)) {
        g_autofree char *path = g_build_filename(change->folder, change->name, NULL);
        if (change->events & IN_CLOSE_WRITE)
            claims_note_close(path);
        scan_change(path);
    }
}

static bool
handle_changes(void)
{
    bool any = watch_drain(handle_change);
    if (must_check)
        repositories_check();
    must_check = false;
    if (any && settle_at == 0)
        settle_at = g_get_monotonic_time() + SETTLE_MILLISECONDS * G_TIME_SPAN_MILLISECOND;
    return any;
}

static void
on_changes(Watch *watch, uint32_t events)
{
    report_busy(THREAD_MAIN, true);
    handle_changes();
}

static void
on_ended(Watch *watch, uint32_t events)
{
    loop_close(watch);
}

/* Returns the value of the answer, and may set its @text. */
static int
make_change(const Packet *packet, char **text, GError **error)
{
    g_autoptr(GString) conf = conf_read(packet->fds[0]);
    int given = packet->fds[1];
    if (conf == NULL)
        return fail_negative(error, "the guard cannot read the request: %m");

    switch (packet->kind) {
    case PACKET_MOUNT:
        if (given >= 0)
            return grants_mount(g_steal_pointer(&conf), given, error);
        return grants_try_mount(g_steal_pointer(&conf), error) ? 0 : -1;
    case PACKET_REPLACED:
        *text = g_strdup(views_find_replaced(conf_get(conf, GUARD_CONF_FILE), error));
        return *text != NULL ? 0 : -1;
    case PACKET_DROP:
        if (given < 0)
            return drops_are_needless(conf_get(conf, GUARD_CONF_FILE));
        return (*text = drops_take(conf, given, error)) != NULL ? 0 : -1;
    case PACKET_MASKS:
        return grants_apply_masks(conf, error) ? 0 : -1;
    default:
        return grants_add_files(conf, error) ? 0 : -1;
    }
}

static void
answer_change(const Packet *packet)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    report_busy(THREAD_MAIN, true);
    Packet answer = packet_make(PACKET_ANSWERED, make_change(packet, &text, &error));
    const char *said = error != NULL ? error->message : text != NULL ? text : "";
    answer.id = packet->id;
    answer.fds[0] = helper_memfd(said, strlen(said), NULL);
    channel_send(CHANNEL_FD, &answer, false);
    packet_close_fds(&answer);
}

static void
on_launcher(Watch *watch, uint32_t events)
{
    Packet packet;
    if (!channel_receive(watch->fd, &packet, 0)) {
        if (errno != EAGAIN)
            loop_close(watch);
    } else if (packet.kind == PACKET_EXITED) {
        loop_close(&jail);
    } else {
        answer_change(&packet);
    }
    packet_close_fds(&packet);
}

static Packet
enter_jail(void)
{
    Packet enter;
    if (!channel_receive(CHANNEL_FD, &enter, -1))
        _exit(0);
    if (!views_enter(enter.fds[0]))
        report_failure("enter", "the Jail's mount namespace");
    close(enter.fds[0]);
    return enter;
}

static _Noreturn void
run_for_inner_jail(void)
{
    Packet enter = enter_jail();
    beside_start();
    report_send(PACKET_READY, -1);
    poll((struct pollfd[]){{enter.fds[1], POLLIN}, {CHANNEL_FD, POLLIN}}, 2, -1);
    beside_finish();
    report_send(PACKET_FINISHED, -1);
    _exit(0);
}

static void
protect(const Packet *enter)
{
    jail = (Watch){enter->fds[1], on_ended};
    containers = (Watch){enter->fds[2], on_ended};
    launcher = (Watch){CHANNEL_FD, on_launcher};
    if (!loop_watch(&jail, EPOLLIN) || !loop_watch(&launcher, EPOLLIN) ||
        (changes.fd >= 0 && !loop_watch(&changes, EPOLLIN)) ||
        (containers.fd >= 0 && !loop_watch(&containers, EPOLLIN)))
        report_failure("watch", "the Jail");

    scan_finish();
    protected_restore();
    journal_begin(repositories_protect());
    secrets_enforce();
    git_hooks_start();
    secrets_settle();
    while (handle_changes() && g_get_monotonic_time() < settle_at) {
    }
}

static void
poll_if_due(void)
{
    gint64 start = g_get_monotonic_time();
    if (start < poll_at)
        return;

    if (!watch_is_complete()) {
        look_again();
        secrets_note_index();
        settle_at = g_get_monotonic_time();
    } else if (repositories_need_polling()) {
        repositories_check();
    }
    gint64 end = g_get_monotonic_time();
    poll_at = end + MAX(POLL_MILLISECONDS * G_TIME_SPAN_MILLISECOND, POLL_PAUSES * (end - start));
}

static void
run_until_end(void)
{
    bool has_containers = containers.fd >= 0;
    while (jail.fd >= 0 || containers.fd >= 0) {
        report_busy(THREAD_MAIN, false);
        loop_turn(settle_at != 0 ? SETTLE_MILLISECONDS : POLL_MILLISECONDS);
        report_busy(THREAD_MAIN, true);
        locks_expire();
        poll_if_due();
        if (settle_at != 0 && g_get_monotonic_time() >= settle_at) {
            secrets_settle();
            settle_at = 0;
        }
    }

    git_writes_finish();
    git_fallback_finish();
    beside_finish();

    /* The host may go on writing for ever. A container may have closed a folder to the watches. */
    if (has_containers || dispatch_has_served() || !calls_can_be_served())
        journal_sweep();
    gint64 deadline = g_get_monotonic_time() + GUARD_SCAN_SECONDS * G_TIME_SPAN_SECOND / 10;
    while (handle_changes() && g_get_monotonic_time() < deadline) {
    }
    if (has_containers || !watch_is_complete() || g_get_monotonic_time() >= deadline)
        scan_again();
    scan_recall();
    secrets_settle();
}

int
main(void)
{
    const GString *conf = conf_receive(GUARD_CONF_HOME);
    guard_conf_init(conf);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* someone waits for a lease */
    json_object_seed(0);

    const char *launch_dir = guard_conf.launch_dir;
    changes = (Watch){launch_dir != NULL ? watch_init(launch_dir) : -1, on_changes};
    loop_raise_file_limit(); /* it holds a descriptor for each repository */
    if ((launch_dir != NULL && !calls_probe()) || !host_init() || chdir("/proc/self/fd") < 0 ||
        !loop_init() || !seccomp_confine(&seccomp_guard))
        report_failure("confine", "itself");

    views_init();
    const View *views = views_all();
    if (conf_get(conf, GUARD_CONF_INNER) != NULL)
        run_for_inner_jail();
    protected_init();
    autorun_init();
    if (conf_get(conf, GUARD_CONF_RECOVER) != NULL) {
        enter_jail();
        journal_open();
        report_send(PACKET_FINISHED, journal_end());
        _exit(0);
    }

    repositories_init();
    git_needs_init();
    scan_start(views);
    if (launch_dir != NULL) {
        Packet enter = enter_jail();
        journal_open();
        beside_start();
        grants_start();
        protect(&enter);
        hints_report_start();
    } else {
        scan_finish();
        repositories_protect();
    }
    secrets_report_start();
    report_send(PACKET_READY, -1);
    if (launch_dir == NULL)
        _exit(0);

    report_start_heartbeat(GUARD_INIT_FD);
    dispatch_start(GUARD_INIT_FD);
    scan_save();
    run_until_end();
    secrets_report_end();
    autorun_report();
    report_send(PACKET_FINISHED, journal_end());

    /* The last to leave the Jail's mounts takes them down, and the launcher is waited for. */
    poll(&(struct pollfd){.fd = CHANNEL_FD}, 1, LEAVE_MILLISECONDS);
    _exit(0);
}
