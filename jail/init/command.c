#include "jail/init/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "jail/init/links.h"
#include "jail/init/preset.h"
#include "jail/init/programs.h"
#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/exit-status.h"

static _Noreturn void
fail(int status, const char *action, const char *thing)
{
    dprintf(STDERR_FILENO, "error: cannot %s %s in the Jail: %m.\n", action, thing);
    _exit(status);
}

/* The values of @key, then NULL. */
static char **
list_values(const GString *conf, const char *key)
{
    size_t count = 0;
    for (const char *value = NULL; (value = conf_next(conf, key, value)) != NULL;)
        count++;

    char **values = calloc(count + 2, sizeof(char *));
    if (values == NULL)
        fail(STATUS_REFUSED, "read", "the command");
    for (size_t i = 0; i < count; i++)
        values[i] = (char *)conf_next(conf, key, i > 0 ? values[i - 1] : NULL);
    return values;
}

/* A core dump would hold the credential. A handler such as systemd-coredump ignores every limit but
 * 1, which the kernel takes as "none". */
static void
forbid_core_dumps(void)
{
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

bool
command_make_links(int conf_fd)
{
    GString conf;
    if (!conf_map(conf_fd, &conf))
        return false;
    for (const char *path = NULL; (path = conf_next(&conf, INIT_CONF_LINK_PATH, path)) != NULL;)
        if (!links_add(path, conf_next(&conf, INIT_CONF_LINK_TEXT, path)))
            return false;

    links_tend();
    return munmap(conf.str, conf.len) == 0;
}

void
command_exec(int conf_fd, const int streams[3], int terminal)
{
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    for (int i = 0; i < 3; i++)
        if (dup2(streams[i], i) < 0)
            fail(STATUS_REFUSED, "set up", "the standard streams");

    GString conf;
    if (!conf_map(conf_fd, &conf))
        fail(STATUS_REFUSED, "read", "the command");
    closefrom(3);
    forbid_core_dumps();

    for (const char *file = NULL; (file = conf_next(&conf, INIT_CONF_PRESET_FILE, file)) != NULL;)
        preset_apply(file, conf_next(&conf, INIT_CONF_PRESET_JSON, file));

    const char *directory = conf_get(&conf, INIT_CONF_DIRECTORY);
    const char *program = conf_get(&conf, INIT_CONF_PROGRAM);
    if (directory == NULL || program == NULL)
        fail(STATUS_REFUSED, "read", "the command");
    if (chdir(directory) < 0)
        fail(STATUS_REFUSED, "enter", "the working directory");

    char **executable = list_values(&conf, INIT_CONF_EXECUTABLE);
    if (*executable != NULL && !programs_limit(executable))
        fail(STATUS_REFUSED, "limit", "the programs");

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = list_values(&conf, INIT_CONF_VARIABLE);
    char **arguments = list_values(&conf, INIT_CONF_ARGUMENT);
    execvp(program, arguments);
    if (*executable != NULL && (errno == EACCES || strchr(program, '/') != NULL)) {
        dprintf(STDERR_FILENO, BLOCKED_FORMAT "\n", arguments[0]);
        _exit(STATUS_BLOCKED);
    }
    fail(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_BLOCKED, "run", arguments[0]);
}
