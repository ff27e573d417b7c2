#include "jail/guard/dispatch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "jail/guard/beside.h"
#include "jail/guard/git/needs.h"
#include "jail/guard/git/repositories.h"
#include "jail/guard/git/writes.h"
#include "jail/guard/hints.h"
#include "jail/guard/locks.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/claims.h"
#include "jail/guard/secrets/masks.h"
#include "jail/policy/system.h"
#include "jail/sys/channel.h"
#include "jail/sys/host.h"
#include "jail/sys/seccomp/seccomp.h"

/* A letter for each argument: d and p, a folder's descriptor and a path from it; D and P, the same
 * of a rename's source; f, flags; m, a mode; h, openat2's flags and mode; l, a link's text; t,
 * times. */
static const struct Form {
    int number;
    CallKind kind;
    const char *arguments;
    int flags;
} forms[] = {
    {SYS_openat, CALL_OPEN, "dpfm"},
    {SYS_openat2, CALL_OPEN, "dph"},
    {SYS_mkdirat, CALL_MKDIR, "dpm"},
    {SYS_unlinkat, CALL_UNLINK, "dpf"},
    {SYS_renameat, CALL_RENAME, "DPdp"},
    {SYS_renameat2, CALL_RENAME, "DPdpf"},
    {SYS_symlinkat, CALL_SYMLINK, "ldp"},
    {SYS_fchmodat, CALL_CHMOD, "dpm"},
    {SYS_utimensat, CALL_TOUCH, "dpt"},
    {SYS_faccessat, CALL_ACCESS, "dpm"},
    {SYS_faccessat2, CALL_ACCESS, "dpm"},
#ifdef SYS_open
    {SYS_access, CALL_ACCESS, "pm"},
    {SYS_open, CALL_OPEN, "pfm"},
    {SYS_creat, CALL_OPEN, "pm", O_WRONLY | O_CREAT | O_TRUNC},
    {SYS_mkdir, CALL_MKDIR, "pm"},
    {SYS_unlink, CALL_UNLINK, "p"},
    {SYS_rmdir, CALL_RMDIR, "p"},
    {SYS_rename, CALL_RENAME, "Pp"},
    {SYS_symlink, CALL_SYMLINK, "lp"},
    {SYS_chmod, CALL_CHMOD, "pm"},
#endif
};

/* A call, with what it points to. */
typedef struct {
    struct seccomp_notif raw;
    JailCall call;
    char target[PATH_MAX];
    char other[PATH_MAX]; /* a source, or a link's text */
    struct timespec times[2];
} HeldCall;

static int listener = -1;
static int any_call;

static ssize_t
read_memory(const HeldCall *held, uint64_t address, void *to, size_t size)
{
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    return process_vm_readv((pid_t)held->raw.pid, &(struct iovec){to, size}, 1, &theirs, 1, 0);
}

/* Most are short, and end in their first page. */
static bool
read_string(const HeldCall *held, uint64_t address, char *to)
{
    for (size_t size = NAME_MAX + 1; size <= PATH_MAX; size *= 16) {
        ssize_t length = read_memory(held, address, to, size);
        if (length > 0 && memchr(to, '\0', (size_t)length) != NULL)
            return true;
    }
    return false;
}

/* Opens the folder that the caller means. @path is cut in two. */
static bool
read_target(const HeldCall *held, int start, uint64_t address, char *path, CallTarget *target)
{
    if (!read_string(held, address, path))
        return false;
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';

    target->goes_up = g_str_has_prefix(path, "../") || strstr(path, "/../") != NULL;
    char *slash = strrchr(path, '/');
    pid_t thread = held->call.thread;
    int length = slash != NULL ? (int)(slash - path) : 0, flags = O_PATH | O_DIRECTORY;
    target->name = slash != NULL ? slash + 1 : path;
    target->folder = path[0] == '/' ? calls_open_proc(thread, flags, "root%.*s", length, path)
                     : start == AT_FDCWD
                         ? calls_open_proc(thread, flags, "cwd/%.*s", length, path)
                         : calls_open_proc(thread, flags, "fd/%d/%.*s", start, length, path);
    return target->folder >= 0 && *target->name != '\0' && !g_str_equal(target->name, "..");
}

static bool
read_argument(HeldCall *held, char letter, uint64_t value, int *start)
{
    JailCall *call = &held->call;
    struct open_how how = {0};
    switch (letter) {
    case 'd':
    case 'D':
        *start = (int)value;
        return true;
    case 'p':
        return read_target(held, *start, value, held->target, &call->target);
    case 'P':
        return read_target(held, *start, value, held->other, &call->source);
    case 'f':
        call->flags = (int)value;
        return true;
    case 'm':
        call->mode = (unsigned)value;
        return true;
    case 'h':
        read_memory(held, value, &how, sizeof how);
        call->flags = (int)how.flags;
        call->mode = (unsigned)how.mode;
        return how.flags & (O_ACCMODE | O_CREAT);
    case 'l':
        call->text = held->other;
        return read_string(held, value, held->other);
    default:
        call->times = value != 0 ? held->times : NULL;
        return value == 0 || read_memory(held, value, held->times, sizeof held->times) > 0;
    }
}

static void
close_folders(HeldCall *held)
{
    g_clear_fd(&held->call.target.folder, NULL);
    g_clear_fd(&held->call.source.folder, NULL);
}

static bool
read_call(HeldCall *held)
{
    close_folders(held); /* of an earlier reading */
    const struct Form *form = forms;
    while (form->number != held->raw.data.nr)
        if (++form == forms + G_N_ELEMENTS(forms))
            return false;

    JailCall *call = &held->call;
    call->flags = form->flags;
    int start = AT_FDCWD;
    for (int i = 0; form->arguments[i] != '\0'; i++)
        if (!read_argument(held, form->arguments[i], held->raw.data.args[i], &start))
            return false;
    call->kind =
        form->kind == CALL_UNLINK && (call->flags & AT_REMOVEDIR) ? CALL_RMDIR : form->kind;
    return true;
}

/* A number in the calling thread's status, or 0. */
static int
read_status(const HeldCall *held, const char *name, unsigned base)
{
    char text[512] = "";
    g_autofd int fd = calls_open_proc(held->call.thread, O_RDONLY, "status");
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, name) : NULL;
    return line != NULL ? (int)g_ascii_strtoll(line + strlen(name), NULL, base) : 0;
}

/* Through the caller's own descriptor, so that it reaches nothing that the caller could not. */
static void
tell(const HeldCall *held, CallResult *result)
{
    static char *last;
    g_autofree char *message = g_steal_pointer(&result->message);
    if (message == NULL)
        return;
    g_autofree char *this = g_strdup_printf("%u %s", held->raw.pid, message);
    if (g_strcmp0(this, last) == 0)
        return;
    g_free(last);
    last = g_steal_pointer(&this);

    g_autofd int process = (int)syscall(SYS_pidfd_open, read_status(held, "\nTgid:", 10), 0);
    g_autofd int stream = (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
    if (stream >= 0 && ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &held->raw.id) == 0 &&
        poll(&(struct pollfd){stream, POLLOUT}, 1, 0) > 0)
        dprintf(stream, "%s", message);
}

/* rmdir would say EBUSY, where outside it says ENOTEMPTY; only then does Node empty the folder. */
static bool
is_filled_mount(const CallTarget *target)
{
    struct statx status;
    g_autoptr(DIR) entries = host_stat_below(target->folder, target->name, &status) &&
                                     (status.stx_attributes & STATX_ATTR_MOUNT_ROOT)
                                 ? host_list_below(target->folder, target->name)
                                 : NULL;
    return host_next(entries) != NULL;
}

static CallResult
decide(HeldCall *held)
{
    JailCall *call = &held->call;
    bool is_read_only = host_is_read_only(call->target.folder);
    if (is_read_only &&
        (call->kind == CALL_MKDIR || (call->kind == CALL_OPEN && (call->flags & O_CREAT))))
        call->mode &= ~(unsigned)read_status(held, "\nUmask:", 8);

    CallResult needs = git_needs_judge(call);
    if (needs.is_made)
        return needs;
    tell(held, &needs);
    CallResult hint = hints_judge(call, held->raw.data.instruction_pointer);
    tell(held, &hint);

    CallResult result = git_writes_make(call, is_read_only);
    if (call->kind == CALL_RMDIR && result.message == NULL &&
        (!result.is_made || result.error == EBUSY) && is_filled_mount(&call->target))
        return call_failed(ENOTEMPTY);
    if (!result.is_made && result.message == NULL)
        result = beside_judge(call);
    if (!result.is_made && result.message == NULL)
        result = masks_explain(call);
    if (!result.is_made && result.message == NULL)
        result = locks_judge(call);
    if (!result.is_made)
        claims_note_call(call);
    return result;
}

#define NESTING_ADVICE "To allow that, put `nesting: true` in slop.yaml"

static CallResult
refuse_namespace(void)
{
    report_warning("a program, such as a browser, was refused a sandbox of its own. " NESTING_ADVICE
                   ".");
    return call_with_message(
        call_failed(EPERM),
        "BLOCKED: a program cannot make a sandbox of its own in this Jail. Turn its sandbox off, or ask the user. " NESTING_ADVICE
        ".");
}

/* Programs try many other sockets, such as the desktop's, and do well without. */
#define FOLDER "^[\\w./-]*/"
#define DATABASES                                                                                  \
    FOLDER "(\\.s\\.PGSQL\\.\\d+|(mysql|mariadb|redis|valkey|mongodb|memcached)[\\w.-]*\\.sock)$"
#define ENGINES FOLDER "(docker|podman)\\.sock$"

/* Clients reach some servers of the host's by a Unix socket unless they are told otherwise. A Jail
 * has no such socket, and the client then says only that the server is not running. */
static CallResult
explain_connect(const HeldCall *held)
{
    struct sockaddr_un address = {0};
    const __u64 *arguments = held->raw.data.args;
    read_memory(held, arguments[1], &address, MIN(arguments[2], sizeof address - 1));
    const char *path = address.sun_path;
    const char *real = g_str_has_prefix(path, "/var/run/") ? path + strlen("/var") : path;
    if (address.sun_family != AF_UNIX || *path != '/' || faccessat(AT_FDCWD, path, F_OK, 0) == 0 ||
        host_type(real) != S_IFSOCK)
        return CALL_GOES_ON;

    g_autofree char *advice =
        g_regex_match_simple(DATABASES, real, G_REGEX_RAW, 0)
            ? g_strdup_printf(
                  "To reach that server, run `slop grant --ro %s`, or launch with --ro %s", real,
                  real)
        : g_regex_match_simple(ENGINES, real, G_REGEX_RAW, 0)
            ? g_strdup("For containers, set tools.podman, and use podman")
            : NULL;
    if (advice == NULL)
        return CALL_GOES_ON;
    report_warning("the agent could not connect to %s, which is not in the Jail. %s", real, advice);
    return call_with_message(CALL_GOES_ON, "BLOCKED: %s is not in this Jail. Ask the user. %s",
                             real, advice);
}

/* To root's Jail the system's files are nobody's, so `cp -p` and tar give copies those @ids. */
static CallResult
keep_owner(const __u64 *ids)
{
    if (getuid() != 0 || (uid_t)ids[0] != NOBODY || (gid_t)ids[1] != NOBODY)
        return CALL_GOES_ON;
    return call_with_message(call_made(true), "a file stays root's: no other owner exists here.");
}

static void
answer(const HeldCall *held, const CallResult *result)
{
    struct seccomp_notif_resp response = {
        .id = held->raw.id,
        .error = -result->error,
        .flags = result->is_made ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE,
    };
    if (result->fd >= 0) {
        struct seccomp_notif_addfd addition = {
            .id = response.id,
            .srcfd = (unsigned)result->fd,
            .newfd_flags = (unsigned)held->call.flags & O_CLOEXEC,
        };
        response.val = ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);
        response.error = response.val < 0 ? -errno : 0;
    }
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void
serve(HeldCall *held)
{
    held->call = (JailCall){(pid_t)held->raw.pid, .target.folder = -1, .source.folder = -1};
    bool is_read = read_call(held);
    if (is_read && repositories_prepare(&held->call))
        is_read = read_call(held);

    int number = held->raw.data.nr;
    CallResult result = seccomp_makes_namespace(number) ? refuse_namespace()
                        : number == SYS_connect         ? explain_connect(held)
                        : number == SYS_fchown          ? keep_owner(held->raw.data.args + 1)
                        : number == SYS_fchownat        ? keep_owner(held->raw.data.args + 2)
                        : is_read                       ? decide(held)
                                                        : CALL_GOES_ON;
    tell(held, &result);
    if (result.must_repeat) {
        result = read_call(held) ? decide(held) : CALL_GOES_ON;
        tell(held, &result);
    }
    answer(held, &result);
    g_clear_fd(&result.fd, NULL);
    close_folders(held);
}

static void *
serve_all(void *init)
{
    static HeldCall held;
    Packet packet;
    if (!channel_receive(GPOINTER_TO_INT(init), &packet, -1))
        return NULL;
    listener = packet.fds[0];
    g_atomic_int_set(&any_call, listener < 0);

    /* It hangs up when no process is left under the filter. */
    for (struct pollfd ready = {listener, POLLIN}; listener >= 0 && !(ready.revents & POLLHUP);) {
        held.raw = (struct seccomp_notif){0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &held.raw) < 0) {
            poll(&ready, 1, -1);
            continue;
        }
        g_atomic_int_set(&any_call, true);
        report_busy(THREAD_CALLS, true);
        serve(&held);
        report_busy(THREAD_CALLS, false);
    }
    return NULL;
}

void
dispatch_start(int init)
{
    g_thread_unref(g_thread_new(NULL, serve_all, GINT_TO_POINTER(init)));
}

bool
dispatch_has_served(void)
{
    return g_atomic_int_get(&any_call);
}
