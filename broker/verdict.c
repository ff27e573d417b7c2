#include "broker/verdict.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "accounts/generation.h"

#define INSPECT_SECONDS 2

enum {
    EXIT_GOOD = 10,
    EXIT_BLANK,
    EXIT_MALFORMED
};

/* An alarm outlives exec, and the inspector's filter keeps it from taking that back. */
static void
limit_time(void *unused)
{
    alarm(INSPECT_SECONDS);
}

const char *
verdict_on(const char *inspector, const char *agent, const Secret *content)
{
    const char *argv[] = {inspector, agent, NULL};
    g_autofd int input = memfd_create("login", MFD_CLOEXEC);
    GPid pid;
    int status = 0;
    if (input < 0 || !secret_write(content, input) || lseek(input, 0, SEEK_SET) < 0 ||
        !g_spawn_async_with_pipes_and_fds(
            NULL, argv, argv + 2,
            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL,
            limit_time, NULL, input, -1, -1, NULL, NULL, 0, &pid, NULL, NULL, NULL, NULL) ||
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFEXITED(status))
        return VERDICT_UNCHECKED;

    switch (WEXITSTATUS(status)) {
    case EXIT_GOOD:
        return VERDICT_GOOD;
    case EXIT_BLANK:
        return VERDICT_BLANK;
    case EXIT_MALFORMED:
        return VERDICT_MALFORMED;
    default:
        return VERDICT_UNCHECKED;
    }
}
