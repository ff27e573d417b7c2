#include "jail/init/command.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/init/links.h"
#include "jail/init/preset.h"
#include "jail/init/programs.h"
#include "jail/init/start.h"

typedef struct {
    char *start;
    char *end;
} Script;

static _Noreturn void
fail(int status, const char *action, const char *thing)
{
    dprintf(STDERR_FILENO, "error: cannot %s %s in the Jail: %m.\n", action, thing);
    _exit(status);
}

static Script
script_map(int fd)
{
    struct stat status;
    char *start = fstat(fd, &status) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (start == MAP_FAILED)
        fail(STATUS_REFUSED, "read", "the command");
    return (Script){start, start + status.st_size};
}

/* The strings marked @tag, then NULL. */
static char **
script_strings(const Script *script, char tag)
{
    size_t count = 0;
    for (const char *at = script->start; at < script->end; at += strlen(at) + 1)
        count += *at == tag;

    char **strings = calloc(count + 2, sizeof(char *));
    if (strings == NULL)
        fail(STATUS_REFUSED, "read", "the command");
    count = 0;
    for (char *at = script->start; at < script->end; at += strlen(at) + 1)
        if (*at == tag)
            strings[count++] = at + 1;
    return strings;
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
command_make_links(int script_fd)
{
    Script script = script_map(script_fd);
    char **paths = script_strings(&script, SCRIPT_LINK_PATH);
    char **texts = script_strings(&script, SCRIPT_LINK_TEXT);
    bool made = true;
    for (size_t i = 0; made && paths[i] != NULL; i++)
        made = links_add(paths[i], texts[i]);

    links_tend();
    free(paths);
    free(texts);
    munmap(script.start, (size_t)(script.end - script.start));
    return made;
}

void
command_exec(int script_fd, const int streams[3], int terminal)
{
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    for (int i = 0; i < 3; i++)
        if (dup2(streams[i], i) < 0)
            fail(STATUS_REFUSED, "set up", "the standard streams");

    Script script = script_map(script_fd);
    closefrom(3);
    forbid_core_dumps();

    char **files = script_strings(&script, SCRIPT_PRESET_FILE);
    char **presets = script_strings(&script, SCRIPT_PRESET_JSON);
    for (size_t i = 0; files[i] != NULL; i++)
        preset_apply(files[i], presets[i]);

    const char *directory = script_strings(&script, SCRIPT_DIRECTORY)[0];
    const char *program = script_strings(&script, SCRIPT_PROGRAM)[0];
    if (directory == NULL || program == NULL)
        fail(STATUS_REFUSED, "read", "the command");
    if (chdir(directory) < 0)
        fail(STATUS_REFUSED, "enter", "the working directory");

    char **executable = script_strings(&script, SCRIPT_EXECUTABLE);
    if (*executable != NULL && !programs_limit(executable))
        fail(STATUS_REFUSED, "limit", "the programs");

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    environ = script_strings(&script, SCRIPT_VARIABLE);
    char **arguments = script_strings(&script, SCRIPT_ARGUMENT);
    execvp(program, arguments);
    if (*executable != NULL && (errno == EACCES || strchr(program, '/') != NULL)) {
        dprintf(STDERR_FILENO, BLOCKED_FORMAT "\n", arguments[0]);
        _exit(STATUS_BLOCKED);
    }
    fail(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_BLOCKED, "run", arguments[0]);
}
