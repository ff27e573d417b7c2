#include "launcher/cli/doctor/trial.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "jail/sys/spawn.h"

#define TRIAL_SECONDS 10
#define OUTPUT_SIZE_MAX (32 << 10)
#define VERSION_PREFIX "bubblewrap "

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether the output ended within the limits. */
static bool
read_output(int fd, GString *output)
{
    gint64 deadline = g_get_monotonic_time() + TRIAL_SECONDS * G_TIME_SPAN_SECOND;
    while (output->len < OUTPUT_SIZE_MAX) {
        int left = (int)((deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND);
        if (left <= 0 || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left) <= 0)
            return false;

        char bytes[1024];
        ssize_t count = read(fd, bytes, sizeof bytes);
        if (count <= 0)
            return count == 0;
        g_string_append_len(output, bytes, count);
    }
    return false;
}

/* Whether @argv succeeded. @output gets both of its streams, or else what went wrong. */
static bool
run(const char *const *argv, GString *output)
{
    g_autoptr(GError) error = NULL;
    int ends[2] = {-1, -1};
    Helper helper = HELPER_NONE;
    bool started = g_unix_open_pipe(ends, FD_CLOEXEC, &error) &&
                   helper_start(&helper, &(HelperStart){argv, -1, ends[1], ends[1]}, &error);
    g_autofd int words = ends[0];
    g_clear_fd(&ends[1], NULL);
    g_clear_fd(&helper.channel, NULL);
    if (!started) {
        g_string_assign(output, error->message);
        return false;
    }

    /* Its output ends when it exits, and then it keeps its status. */
    bool ended = read_output(words, output);
    int status = -1;
    kill(-helper.pid, SIGKILL);
    waitpid(helper.pid, &status, 0);
    if (!ended)
        g_string_printf(output, "it did not finish in %d seconds", TRIAL_SECONDS);
    else if (output->len == 0)
        g_string_assign(output, "it did not say why");
    return ended && status == 0;
}

char *
trial_version(const char *program)
{
    g_autoptr(GString) output = g_string_new(NULL);
    if (!run(LIST(program, "--version"), output) || !g_str_has_prefix(output->str, VERSION_PREFIX))
        return NULL;
    const char *version = output->str + strlen(VERSION_PREFIX);
    return g_strndup(version, strcspn(version, " \n"));
}

bool
trial_has_options(const char *program)
{
    g_autoptr(GString) output = g_string_new(NULL);
    return run(LIST(program, "--help"), output) && strstr(output->str, TRIAL_NEWEST_OPTION) != NULL;
}

/* It runs itself inside: no other program is sure to be there. */
char *
trial_namespaces(const char *program)
{
    g_autoptr(GString) output = g_string_new(NULL);
    if (run(LIST(program, "--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-net",
                 "--unshare-uts", "--unshare-cgroup", "--disable-userns", "--die-with-parent",
                 "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", program, "--version"),
            output))
        return NULL;
    return g_strdup(g_strdelimit(g_strstrip(output->str), "\n", ' '));
}
