#include "jail/guard/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STRINGS_SIZE_MAX 262144 /* of a caller's arguments and environment */

static int processes = -1; /* the host's /proc */
static bool can_be_served;

CallResult
call_failed(int error)
{
    return (CallResult){true, error, -1};
}

CallResult
call_made(bool is_done)
{
    return call_failed(is_done ? 0 : errno);
}

CallResult
call_opened(int fd)
{
    return (CallResult){true, fd >= 0 ? 0 : errno, fd};
}

CallResult
call_with_message(CallResult result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    result.message = g_strconcat("[slop] ", text, "\n", NULL);
    return result;
}

int
calls_open_proc(pid_t thread, int flags, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "%d/", thread);
    g_string_append_vprintf(path, format, arguments);
    va_end(arguments);
    return openat(processes, path->str, flags | O_CLOEXEC);
}

GString *
calls_read_proc(const JailCall *call, const char *name, GString *text)
{
    char block[4096];
    text = text != NULL ? text : g_string_new(NULL);
    g_autofd int fd = calls_open_proc(call->thread, O_RDONLY, "%s", name);
    for (ssize_t length;
         text->len < STRINGS_SIZE_MAX && (length = read(fd, block, sizeof block)) > 0;)
        g_string_append_len(text, block, length);
    return text;
}

static void *
try_to_listen(void *unused)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    g_autofd int fd =
        (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                     &(struct sock_fprog){1, &allow});
    return GINT_TO_POINTER(fd >= 0);
}

/* The Jail has inherited the same filters. A thread's own end with it. */
bool
calls_probe(void)
{
    char scope = '0';
    g_autofd int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    processes = open("/proc", O_PATH | O_CLOEXEC);
    can_be_served = (read(yama, &scope, 1) < 1 || scope != '3') &&
                    (prctl(PR_GET_SECCOMP) == 0 ||
                     g_thread_join(g_thread_new(NULL, try_to_listen, NULL)) != NULL);
    return processes >= 0;
}

bool
calls_can_be_served(void)
{
    return can_be_served;
}
