#include "jail/streams.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include "jail/error.h"
#include "jail/init/start.h"

/* The first of the streams, from @first on, that is a terminal; or -1. Opened afresh where that is
 * possible, so that it can be non-blocking without the shell's being so too. */
static int
open_terminal(int first)
{
    for (int i = 0; i < 3; i++) {
        int stream = (first + i) % 3;
        if (!isatty(stream))
            continue;
        int fd =
            tcgetsid(stream) == getsid(0) ? open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
        return fd >= 0 ? fd : fcntl(stream, F_DUPFD_CLOEXEC, 0);
    }
    return -1;
}

bool
streams_connect(Helper *relay, const char *program, const char *title, int diagnostics,
                Packet *start, GError **error)
{
    bool any_terminal = false;
    for (int stream = 0; stream < 3; stream++) {
        if (isatty(stream)) {
            any_terminal = true;
        } else if ((start->fds[stream] = fcntl(stream, F_DUPFD_CLOEXEC, 0)) < 0) {
            g_set_error(error, JAIL_ERROR, 0, "cannot pass on the standard streams: %m");
            return false;
        }
    }
    if (!any_terminal)
        return true;

    g_autofd int input = open_terminal(STDIN_FILENO);
    g_autofd int output = open_terminal(STDOUT_FILENO);
    int ends[2];
    if (input < 0 || output < 0 || !channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot open the terminal: %m");
        return false;
    }
    start->fds[START_TERMINAL] = ends[0];
    g_autofd int to_init = ends[1];

    const char *use = start->fds[START_STDIN] >= 0    ? "output"
                      : start->fds[START_STDOUT] >= 0 ? "input"
                                                      : "exclusive";
    HelperStart helper = {
        .argv = (const char *[]){program, use, title, NULL},
        .input = input,
        .output = output,
        .diagnostics = diagnostics,
        .extras = &to_init,
        .extra_count = 1,
        .in_job = true,
    };
    return helper_start(relay, &helper, error);
}
