/* slop-explain: stands in a Jail before a file command, such as rm. It runs the real one. If that
 * fails, and was to write where the Jail may not, it says so in words that an agent can act on. It
 * enforces nothing, and never stops a command that would have worked. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jail/policy.h"

/* Looks in all of PATH but slop's own folder. */
static _Noreturn void
run_real(const char *name, char **argv)
{
    const char *search = getenv("PATH");
    if (search == NULL)
        search = "/usr/bin:/bin";

    for (size_t length; *search != '\0'; search += length + (search[length] == ':')) {
        char path[PATH_MAX], real[PATH_MAX];
        length = strcspn(search, ":");
        snprintf(path, sizeof path, "%.*s/%s", (int)length, search, name);
        if (realpath(path, real) != NULL && strncmp(real, "/.slop/", strlen("/.slop/")) != 0)
            execv(path, argv);
    }
    dprintf(STDERR_FILENO, "%s: not found\n", name);
    _exit(STATUS_NOT_FOUND);
}

/* Whether @operand, or the nearest folder above it that exists, is read-only. */
static bool
is_read_only(const char *operand)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", operand);
    char *path = copy;
    while (access(path, F_OK) < 0 && errno == ENOENT && strcmp(path, ".") != 0)
        path = dirname(path);

    struct statvfs status;
    return statvfs(path, &status) == 0 && (status.f_flag & ST_RDONLY);
}

static bool
is_among(const char *word, const char *list)
{
    char spaced[32];
    snprintf(spaced, sizeof spaced, " %s ", word);
    return strstr(list, spaced) != NULL;
}

/* The operand that cannot be written, or NULL. */
static const char *
find_refused(const char *name, char **words)
{
    bool copies = is_among(name, " cp install ln ");
    const char *with_value = is_among(name, " mkdir install ")    ? " -m -o -g -t "
                             : is_among(name, " touch truncate ") ? " -d -r -s -t "
                                                                  : " -S -t ";
    bool has_options = true;
    int count = 0;
    const char *last = NULL;
    for (; *words != NULL; words++) {
        if (has_options && is_among(*words, with_value) && words[1] != NULL) {
            if (strcmp(*words++, "-t") == 0 && strcmp(name, "touch") != 0 &&
                (copies || is_read_only(*words)))
                return is_read_only(*words) ? *words : NULL;
        } else if (has_options && **words == '-') {
            has_options = strcmp(*words, "--") != 0;
        } else {
            last = *words;
            bool is_mode = count++ == 0 && strcmp(name, "chmod") == 0;
            if (!copies && !is_mode && is_read_only(last))
                return last;
        }
    }
    last = count == 1 && strcmp(name, "ln") == 0 ? "." : count > 1 ? last : NULL;
    return copies && last != NULL && is_read_only(last) ? last : NULL;
}

int
main(int argc, char **argv)
{
    const char *name = program_invocation_short_name;
    pid_t child = argc > 0 ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        run_real(name, argv);
    }

    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror(name);
        _exit(1);
    }
    if (WIFSIGNALED(status))
        _exit(128 + WTERMSIG(status));

    const char *refused = WEXITSTATUS(status) != 0 ? find_refused(name, argv + 1) : NULL;
    if (refused == NULL)
        _exit(WEXITSTATUS(status));
    dprintf(
        STDERR_FILENO,
        "[slop] BLOCKED: %s cannot write to %s, which is read-only in this Jail. Use $TMPDIR or "
        "$SLOP_EXCHANGE_DIR, or tell the user what you need to change.\n",
        name, refused);
    _exit(STATUS_BLOCKED);
}
