#include "launcher/session/key-command.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "jail/control.h"
#include "launcher/host/outside.h"

#define EXIT_MILLISECONDS 10000 /* after it has closed its output */

/* A word of @command that names a path which a Jail could have written, or NULL. This catches an
 * honest mistake; what the shell computes is beyond it. */
static char *
find_tainted_word(const char *command, const char *home, Exposure *exposure)
{
    g_auto(GStrv) quoted = NULL;
    g_shell_parse_argv(command, NULL, &quoted, NULL);
    g_auto(GStrv) bare = g_strsplit_set(command, " \t\n;|&()<>'\"`=", -1);

    char **const lists[] = {quoted, bare};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **word = lists[i]; word != NULL && *word != NULL; word++) {
            const char *slash = strchr(*word, '/');
            if (slash == NULL)
                continue;
            bool at_home = g_str_has_prefix(*word, "~/") || g_str_has_prefix(*word, "$HOME/") ||
                           g_str_has_prefix(*word, "${HOME}/");
            g_autofree char *path = g_canonicalize_filename(at_home ? slash + 1 : *word, home);
            if (access(path, F_OK) == 0 && outside_is_tainted(exposure, path))
                return g_strdup(*word);
        }
    }
    return NULL;
}

/* As their parents die, the orphans become this process's children in turn. */
static void
kill_descendants(void)
{
    do {
        g_autofree char *list = NULL;
        if (!g_file_get_contents("/proc/thread-self/children", &list, NULL, NULL))
            return;
        for (char *at = list; *at != '\0'; at += *at != '\0') {
            pid_t child = (pid_t)strtol(at, &at, 10);
            if (child > 0)
                kill(child, SIGKILL);
        }
    } while (wait(NULL) > 0);
}

/* Stands between the launcher and the shell, so that on SIGTERM, or when the launcher dies, a whole
 * pipeline ends. A process group would do, but would lose the terminal for a password prompt. */
static _Noreturn void
watch_over(const char *command, const char *directory, GStrv environment, const int ends[2])
{
    sigset_t ending, awaited, before;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    awaited = ending;
    sigaddset(&awaited, SIGCHLD);
    sigprocmask(SIG_BLOCK, &awaited, &before);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    if (dup2(ends[0], STDIN_FILENO) < 0 || dup2(ends[1], STDOUT_FILENO) < 0 || chdir(directory) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);

    pid_t shell = fork();
    if (shell == 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) == STDIN_FILENO)
            execle("/bin/sh", "sh", "-c", command, NULL, environment);
        _exit(EXIT_FAILURE);
    }
    close(STDOUT_FILENO);

    /* The command lasts until its output is closed, which may be long after the shell's end. */
    struct pollfd events[] = {{.fd = STDIN_FILENO}, {signalfd(-1, &ending, 0), POLLIN}};
    poll(events, G_N_ELEMENTS(events), -1);
    for (int status; shell > 0 && sigwaitinfo(&awaited, NULL) != SIGTERM;)
        if (waitpid(shell, &status, WNOHANG) == shell)
            _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    kill_descendants();
    _exit(EXIT_FAILURE);
}

Secret *
key_command_run(const char *command, const char *directory, Exposure *exposure, size_t limit,
                GError **error)
{
    g_autofree char *tainted = find_tainted_word(command, directory, exposure);
    if (tainted != NULL)
        return fail_null(
            error,
            "it was not run, since a Jail could have written %s; keep that outside your "
            "projects",
            tainted);

    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return NULL;
    g_autofd int output = ends[0];
    g_auto(GStrv) environment = outside_environment(exposure);
    pid_t pid = fork();
    if (pid == 0)
        watch_over(command, directory, environment, ends);
    close(ends[1]);
    if (pid < 0)
        return fail_null(error, "it cannot be started");

    g_autoptr(Secret) key = secret_read(output, limit, KEY_COMMAND_SECONDS, false, error);
    g_autofd int exited = helper_open_pid(pid);
    poll(&(struct pollfd){.fd = exited, .events = POLLIN}, 1, key != NULL ? EXIT_MILLISECONDS : 0);
    kill(pid, SIGTERM);

    int status = 0;
    waitpid(pid, &status, 0);
    if (key != NULL && status != 0)
        return fail_null(error, "it failed with status %d",
                         WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return g_steal_pointer(&key);
}
