#include "jail/start/streams.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/error.h"
#include "jail/terminal/record.h"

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
streams_connect(Helper *relay, int *record, const char *program, const char *title, int diagnostics,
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
    static const TerminalRecord blank;
    if ((*record = helper_memory_file(&blank, sizeof blank, error)) < 0)
        return false;

    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add_flag(conf, TERMINAL_CONF_INPUT, isatty(STDIN_FILENO));
    conf_add_flag(conf, TERMINAL_CONF_EXCLUSIVE, isatty(STDIN_FILENO) && isatty(STDOUT_FILENO));
    conf_add(conf, TERMINAL_CONF_TITLE, title);
    g_autofd int conf_fd = helper_memory_file(conf->str, conf->len, error);
    HelperStart helper = {
        .argv = (const char *[]){program, NULL},
        .input = conf_fd,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = (const int[]){to_init, *record, input, output},
        .extra_count = 4,
        .in_job = true,
    };
    return conf_fd >= 0 && helper_start(relay, &helper, error);
}

/* The relay could write to the terminal and set its modes anyway, so this trusts it no further. */
void
streams_restore(int *record, int diagnostics)
{
    g_autofd int fd = g_steal_fd(record);
    TerminalRecord left;
    if (fd < 0 || pread(fd, &left, sizeof left, 0) != sizeof left || !left.is_in_use)
        return;

    g_autofd int input = open_terminal(STDIN_FILENO);
    g_autofd int output = open_terminal(STDOUT_FILENO);
    left.modes.outside = input;
    modes_restore(&left.modes);
    (void)!write(output, left.undo, MIN(left.undo_length, sizeof left.undo));
    dprintf(diagnostics, "the terminal relay died, and so the command's terminal was hung up.\n");
}
