#include "jail/init/command.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/exit-status.h"
#include "jail/sys/seccomp/seccomp.h"

#define PRESET_FILE_SIZE_MAX (16 << 20)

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

static bool
array_holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Returns whether @document changed. */
static bool
merge(json_t *document, json_t *wanted)
{
    bool changed = false;
    const char *key;
    json_t *value;

    json_object_foreach(wanted, key, value) {
        json_t *present = json_object_get(document, key);
        if (json_is_object(value) && json_is_object(present)) {
            changed |= merge(present, value);
        } else if (json_is_array(value) && json_is_array(present)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                if (!array_holds(present, json_array_get(value, i)))
                    changed |= json_array_append(present, json_array_get(value, i)) == 0;
        } else if (!json_equal(present, value)) {
            changed |= json_object_set(document, key, value) == 0;
        }
    }
    return changed;
}

static json_t *
load(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT ? json_object() : NULL;
    if (!S_ISREG(status.st_mode) || status.st_size > PRESET_FILE_SIZE_MAX)
        return NULL;
    return json_load_file(path, JSON_ALLOW_NUL, NULL);
}

static void
save(const char *path, const json_t *document)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return;

    int fd = mkostemp(draft, O_CLOEXEC);
    FILE *file = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (file == NULL)
        return;
    bool written = json_dumpf(document, file, JSON_INDENT(2)) == 0;
    if (fclose(file) != 0 || !written || rename(draft, path) < 0)
        unlink(draft);
}

/* Merges the object @json into the file at @path: objects by key, arrays by adding what is missing.
 * The file is the Jail's own to write, which is why it is parsed here, inside. One that is not a
 * JSON object is left for its owner to complain about. */
static void
apply_preset(const char *path, const char *json)
{
    json_auto_t *wanted = json_loads(json, 0, NULL);
    json_auto_t *document = load(path);
    if (json_is_object(document) && merge(document, wanted))
        save(path, document);
}

static bool
allow(int ruleset, const char *path, __u64 access)
{
    struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return errno == ENOENT || errno == EACCES;
    bool added = syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    close(rule.parent_fd);
    return added;
}

/* Only the files at and below @paths can be executed, and no memfd. That does not stop a file from
 * being mapped as a library; the builder's noexec mounts do, for all that a Jail can write. Without
 * the right to refer, from Linux 5.19, no file could be moved to another folder. */
static bool
limit_programs(char **paths)
{
    struct landlock_ruleset_attr handled = {LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_REFER};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    bool done = ruleset >= 0 && allow(ruleset, "/", LANDLOCK_ACCESS_FS_REFER);
    for (; done && *paths != NULL; paths++)
        done = allow(ruleset, *paths, LANDLOCK_ACCESS_FS_EXECUTE);
    return done && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0 &&
           seccomp_confine(&seccomp_no_memfd);
}

/* A core dump would hold the credential. A handler such as systemd-coredump ignores every limit but
 * 1, which the kernel takes as "none". */
static void
forbid_core_dumps(void)
{
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1}) < 0)
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

/* It is init's child, since the command may wait for all of its own. */
static int
start_prelude(const char *program, int errors)
{
    int ends[2], command = (int)syscall(SYS_pidfd_open, getpid(), 0);
    long child = command >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                     ? syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0)
                     : -1;
    if (child < 0)
        fail(STATUS_REFUSED, "start", program);
    if (child == 0) {
        sigset_t none;
        sigemptyset(&none);
        if (setsid() >= 0 && dup2(errors, STDERR_FILENO) >= 0 &&
            dup2(ends[1], PRELUDE_CHANNEL_FD) >= 0 && dup2(command, PRELUDE_COMMAND_FD) >= 0 &&
            close_range(STDERR_FILENO + 1, ~0U, 0) == 0 &&
            sigprocmask(SIG_SETMASK, &none, NULL) == 0)
            execve(program, (char *[]){(char *)program, NULL}, (char *[]){NULL});
        fail(STATUS_REFUSED, "run", program);
    }
    close(command);
    close(ends[1]);
    return ends[0];
}

/* Under limits for programs, it must wait for those. */
int
command_prepare(int conf_fd, int errors)
{
    GString conf;
    if (!conf_map(conf_fd, &conf))
        return -1;
    const char *program = conf_get(&conf, INIT_CONF_PRELUDE);
    return program != NULL && conf_get(&conf, INIT_CONF_EXECUTABLE) == NULL
               ? start_prelude(program, errors)
               : -1;
}

/* It says itself why it fails. */
static void
run_prelude(const char *program, int channel)
{
    char byte = 0;
    channel = channel >= 0 ? channel : start_prelude(program, STDERR_FILENO);
    if (send(channel, &byte, 1, MSG_NOSIGNAL) != 1 || read(channel, &byte, 1) != 1)
        _exit(STATUS_REFUSED);
}

void
command_exec(int conf_fd, const int streams[3], int terminal, int prelude)
{
    if (terminal >= 0)
        tcsetpgrp(terminal, getpid());
    for (int i = 0; i < 3; i++)
        if (dup2(streams[i], i) < 0)
            fail(STATUS_REFUSED, "set up", "the standard streams");

    GString conf;
    if (!conf_map(conf_fd, &conf))
        fail(STATUS_REFUSED, "read", "the command");
    if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        fail(STATUS_REFUSED, "close", "init's descriptors");
    forbid_core_dumps();

    for (const char *file = NULL; (file = conf_next(&conf, INIT_CONF_PRESET_FILE, file)) != NULL;)
        apply_preset(file, conf_next(&conf, INIT_CONF_PRESET_JSON, file));

    const char *directory = conf_get(&conf, INIT_CONF_DIRECTORY);
    const char *program = conf_get(&conf, INIT_CONF_PROGRAM);
    if (directory == NULL || program == NULL)
        fail(STATUS_REFUSED, "read", "the command");
    if (chdir(directory) < 0)
        fail(STATUS_REFUSED, "enter", "the working directory");

    char **executable = list_values(&conf, INIT_CONF_EXECUTABLE);
    if (*executable != NULL && !limit_programs(executable))
        fail(STATUS_REFUSED, "limit", "the programs");

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (conf_get(&conf, INIT_CONF_PRELUDE) != NULL)
        run_prelude(conf_get(&conf, INIT_CONF_PRELUDE), prelude);
    environ = list_values(&conf, INIT_CONF_VARIABLE);
    char **arguments = list_values(&conf, INIT_CONF_ARGUMENT);
    execvp(program, arguments);
    if (*executable != NULL && (errno == EACCES || strchr(program, '/') != NULL)) {
        dprintf(STDERR_FILENO, BLOCKED_FORMAT "\n", arguments[0]);
        _exit(STATUS_BLOCKED);
    }
    fail(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_BLOCKED, "run", arguments[0]);
}
