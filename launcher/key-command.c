#include "launcher/key-command.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "jail/helper.h"
#include "launcher/error.h"
#include "launcher/toolchain.h"

#define EXIT_MILLISECONDS 10000 /* after it has closed its output */

static bool
is_tainted(Exposure *exposure, const char *path)
{
    if (!g_path_is_absolute(path))
        return false;
    g_autoptr(Trace) trace = path_trace(path);
    return exposure_taints(exposure, trace);
}

/* @list without its tainted paths, and if @absolute_only without its relative ones; or NULL if
 * nothing is left. */
static char *
without_tainted(Exposure *exposure, const char *list, bool absolute_only)
{
    g_auto(GStrv) entries = g_strsplit(list, ":", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **entry = entries; *entry != NULL; entry++)
        if (!is_tainted(exposure, *entry) && (!absolute_only || g_path_is_absolute(*entry)))
            g_strv_builder_add(builder, *entry);

    g_auto(GStrv) kept = g_strv_builder_end(builder);
    return kept[0] != NULL || entries[0] == NULL ? g_strjoinv(":", kept) : NULL;
}

static GStrv
clean_environment(Exposure *exposure)
{
    GStrv environment = g_new0(char *, 1);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        const char *inherited = g_getenv(*name);
        g_autofree char *value =
            inherited != NULL ? without_tainted(exposure, inherited, false) : NULL;
        if (value != NULL)
            environment = g_environ_setenv(environment, *name, value, TRUE);
    }

    g_autofree char *path = without_tainted(exposure, toolchain_search_path(), true);
    return g_environ_setenv(environment, "PATH", path != NULL ? path : "/usr/bin:/bin", TRUE);
}

static void
die_with_launcher(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Secret *
key_command_run(const char *command, const char *directory, Exposure *exposure, size_t limit,
                GError **error)
{
    /* Standard input is the agent's. The command can still ask on the terminal. */
    const char *argv[] = {"/bin/sh", "-c", command, NULL};
    g_auto(GStrv) environment = clean_environment(exposure);
    g_autofd int output = -1;
    GPid pid;
    if (!g_spawn_async_with_pipes(directory, (char **)argv, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  die_with_launcher, NULL, &pid, NULL, &output, NULL, error))
        return NULL;

    g_autoptr(Secret) key = secret_read(output, limit, KEY_COMMAND_SECONDS, false, error);
    g_autofd int exited = helper_open_pid(pid);
    poll(&(struct pollfd){.fd = exited, .events = POLLIN}, 1, key != NULL ? EXIT_MILLISECONDS : 0);
    kill(pid, SIGKILL);

    int status = 0;
    waitpid(pid, &status, 0);
    if (key != NULL && status != 0) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED, "it failed with status %d",
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
        return NULL;
    }
    return g_steal_pointer(&key);
}
