#include "jail/sys/confined.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/sys/seccomp/seccomp.h"
#include "vault/error.h"

#define WORK_SECONDS 10
#define RESULT_SIZE_MAX (16U << 20)

enum {
    EXIT_RESULT,
    EXIT_ERROR,
    EXIT_BROKEN
};

static _Noreturn void
run_child(ConfinedWork *work, const void *data, int output)
{
    for (char **variable = environ; *variable != NULL; variable++)
        explicit_bzero(*variable, strlen(*variable));
    if (dup2(output, STDIN_FILENO) < 0)
        _exit(EXIT_BROKEN);
    closefrom(STDIN_FILENO + 1);
    if (!seccomp_confine(&seccomp_parser))
        _exit(EXIT_BROKEN);

    GError *error = NULL;
    const char *result = work(data, &error);
    const char *text = result != NULL ? result : error->message;
    if (write(STDIN_FILENO, text, strlen(text)) != (ssize_t)strlen(text))
        _exit(EXIT_BROKEN);
    _exit(result != NULL ? EXIT_RESULT : EXIT_ERROR);
}

/* Returns whether the writer finished within the limits. */
static bool
collect(int fd, GString *text)
{
    gint64 deadline = g_get_monotonic_time() + WORK_SECONDS * G_TIME_SPAN_SECOND;
    while (text->len <= RESULT_SIZE_MAX) {
        gint64 left = (deadline - g_get_monotonic_time()) / 1000;
        if (left <= 0 || poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) <= 0)
            return false;

        char buffer[4096];
        ssize_t count = read(fd, buffer, sizeof buffer);
        if (count <= 0)
            return count == 0;
        g_string_append_len(text, buffer, count);
    }
    return false;
}

char *
confined_call(ConfinedWork *work, const void *data, const char *subject, GError **error)
{
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return NULL;
    g_autofd int input = ends[0];
    pid_t child = fork();
    if (child == 0)
        run_child(work, data, ends[1]);
    close(ends[1]);

    /* A child that has exited keeps its status; one that only closed the pipe gets no more time. */
    g_autoptr(GString) text = g_string_new(NULL);
    bool finished = child > 0 && collect(input, text);
    int status = 0;
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, &status, 0);
    }

    if (!finished || !WIFEXITED(status) || WEXITSTATUS(status) > EXIT_ERROR)
        return fail_null(error, "%s could not be read safely. Check it by hand.", subject);
    if (WEXITSTATUS(status) == EXIT_ERROR)
        return fail_null(error, "%s", text->str);
    return g_strdup(text->str);
}
