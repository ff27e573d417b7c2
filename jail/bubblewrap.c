#include "jail/bubblewrap.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "jail/error.h"
#include "jail/fs/loader.h"
#include "jail/fs/plan.h"
#include "jail/fs/system.h"
#include "jail/init/start.h"
#include "jail/obstacle.h"

#define INFO_MILLISECONDS 30000
#define INFO_SIZE_MAX 1024

typedef struct {
    GString *arguments; /* each ends in a NUL */
    GArray *fds;        /* owned */
} Command;

static void
close_slot(void *fd)
{
    g_clear_fd(fd, NULL);
}

static void
command_clear(Command *command)
{
    g_string_free(command->arguments, TRUE);
    g_array_unref(command->fds);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Command, command_clear)

static G_GNUC_NULL_TERMINATED void
add(Command *command, ...)
{
    va_list words;
    va_start(words, command);
    for (const char *word; (word = va_arg(words, const char *)) != NULL;)
        g_string_append_len(command->arguments, word, (gssize)strlen(word) + 1);
    va_end(words);
}

/* Takes @fd, and returns the number that it will have in bubblewrap. The caller owns that. */
static char *
pass_fd(Command *command, int fd)
{
    g_array_append_val(command->fds, fd);
    return g_strdup_printf("%u", HELPER_FIRST_EXTRA_FD + command->fds->len - 1);
}

static bool
add_by_fd(Command *command, const char *option, int fd, const Step *step, GError **error)
{
    if (fd < 0) {
        g_set_error(error, JAIL_ERROR, 0, "cannot put %s in the Jail: %s.", step->target,
                    errno == ELOOP ? "it was replaced by a link" : g_strerror(errno));
        return false;
    }
    g_autofree char *number = pass_fd(command, fd);
    add(command, option, number, step->target, NULL);
    return true;
}

static bool
add_step(Command *command, const Step *step, GError **error)
{
    switch (step->kind) {
    case STEP_READ:
    case STEP_WRITE:
        if (step->pinned)
            return add_by_fd(command, step->kind == STEP_READ ? "--ro-bind-fd" : "--bind-fd",
                             path_open_real(step->source, O_PATH), step, error);
        add(command, step->kind == STEP_READ ? "--ro-bind" : "--bind", step->source, step->target,
            NULL);
        return true;
    case STEP_TEXT:
    case STEP_COPY:
        add(command, "--perms",
            g_str_equal(step->target, PLAN_INIT_PATH) ||
                    path_is_within(step->target, POLICY_BIN_PATH) ||
                    path_is_within(step->target, POLICY_LIBEXEC_PATH)
                ? "0755"
                : "0644",
            NULL);
        return add_by_fd(command, "--file",
                         step->kind == STEP_COPY
                             ? open(step->source, O_RDONLY | O_CLOEXEC)
                             : helper_memory_file(step->source, strlen(step->source), NULL),
                         step, error);
    case STEP_MASK:
        add(command, "--perms", "0000", NULL);
        return add_by_fd(command, "--ro-bind-data", open("/dev/null", O_RDONLY | O_CLOEXEC), step,
                         error);
    case STEP_COVER:
        add(command, "--perms", "0000", "--tmpfs", step->target, "--remount-ro", step->target,
            NULL);
        return true;
    case STEP_OVERLAY:
        add(command, "--perms", "0644", NULL);
        return add_by_fd(command, "--ro-bind-data",
                         helper_memory_file(step->source, strlen(step->source), NULL), step, error);
    case STEP_LOADER:
        add(command, "--perms", "0755", NULL);
        return add_by_fd(command, "--ro-bind-data", loader_copy(step->source), step, error);
    case STEP_LINK:
        add(command, "--symlink", step->source, step->target, NULL);
        return true;
    case STEP_EMPTY:
        add(command, "--perms", g_str_has_suffix(step->target, "/tmp") ? "1777" : "0755", "--tmpfs",
            step->target, NULL);
        return true;
    case STEP_PROC:
    case STEP_DEV:
        add(command, step->kind == STEP_PROC ? "--proc" : "--dev", step->target, NULL);
        return true;
    }
    g_assert_not_reached();
}

/* There is no --die-with-parent, which would kill an agent in the middle of a token refresh. */
static bool
add_plan(Command *command, const Policy *policy, const GPtrArray *plan, GError **error)
{
    add(command, "--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts",
        "--unshare-cgroup", "--cap-drop", "ALL", "--as-pid-1", "--hostname", JAIL_HOST_NAME, NULL);
    if (!policy->shares_network)
        add(command, "--unshare-net", NULL);
    if (!policy->may_nest)
        add(command, "--disable-userns", NULL);
    for (unsigned i = 0; i < plan->len; i++)
        if (!add_step(command, plan->pdata[i], error))
            return false;
    add(command, "--remount-ro", "/", NULL);
    return true;
}

/* bubblewrap writes one JSON object, in pieces. NULL if it exits first. */
static json_t *
read_info(int fd)
{
    char text[INFO_SIZE_MAX];
    size_t used = 0;
    while (memchr(text, '}', used) == NULL) {
        ssize_t count = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, INFO_MILLISECONDS) > 0
                            ? read(fd, text + used, sizeof text - used)
                            : -1;
        if (count <= 0)
            return NULL;
        used += (size_t)count;
    }
    return json_loadb(text, used, 0, NULL);
}

/* Its number shows that the pid still meant the Jail. */
static int
open_namespace(const json_t *info, int pid, const char *kind)
{
    g_autofree char *key = g_strconcat(kind, "-namespace", NULL);
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", pid, kind);
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 &&
                   status.st_ino == (ino_t)json_integer_value(json_object_get(info, key))
               ? g_steal_fd(&fd)
               : -1;
}

static bool
open_handles(int info_fd, JailHandles *handles)
{
    json_auto_t *info = read_info(info_fd);
    int pid = 0;
    if (json_unpack(info, "{si}", "child-pid", &pid) < 0)
        return false;

    g_autofd int init = helper_open_pid(pid);
    g_autofd int network = open_namespace(info, pid, "net");
    g_autofd int mounts = open_namespace(info, pid, "mnt");
    if (init < 0 || mounts < 0 || (network < 0 && json_object_get(info, "net-namespace") != NULL))
        return false;
    *handles = (JailHandles){g_steal_fd(&init), g_steal_fd(&network), g_steal_fd(&mounts)};
    return true;
}

bool
bubblewrap_start(Helper *helper, const char *program, const Policy *policy, const GPtrArray *plan,
                 int diagnostics, int *info, GError **error)
{
    g_auto(Command) command = {g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(int))};
    g_array_set_clear_func(command.fds, close_slot);

    /* bubblewrap gets the pipe's reading end as well. Otherwise, if the launcher were killed now,
     * it would die of SIGPIPE, and leave its child waiting for ever. */
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    *info = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    g_free(pass_fd(&command, ends[0]));
    g_autofree char *info_number = pass_fd(&command, ends[1]);
    add(&command, "--info-fd", info_number, NULL);
    if (!add_plan(&command, policy, plan, error))
        return false;

    int arguments = helper_memory_file(command.arguments->str, command.arguments->len, error);
    if (arguments < 0)
        return false;
    g_autofree char *arguments_number = pass_fd(&command, arguments);

    HelperStart start = {
        .argv = (const char *[]){program, "--args", arguments_number, PLAN_INIT_PATH,
                                 policy->may_nest ? INIT_NESTING : NULL, NULL},
        .input = -1,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = (const int *)(void *)command.fds->data,
        .extra_count = command.fds->len,
    };
    return helper_start(helper, &start, error);
}

bool
bubblewrap_await(int info, JailHandles *handles, GError **error)
{
    if (!open_handles(info, handles)) {
        g_set_error(error, JAIL_ERROR, 0, "bubblewrap made no Jail, and did not say why.");
        return false;
    }
    return true;
}

char *
bubblewrap_advise(const char *program, const char *diagnostics)
{
    const Obstacle *obstacle = obstacle_find(diagnostics);
    if (obstacle == NULL)
        return NULL;
    if (obstacle->better != NULL)
        return g_strdup_printf(
            "%s Run `sudo sysctl -w %s=%s`, or to make it last: slop doctor --fix", obstacle->words,
            obstacle->setting, obstacle->better);
    if (obstacle->needs_profile)
        return g_strdup_printf("%s To allow them to %s, run: slop doctor --fix", obstacle->words,
                               program);
    return g_strdup(obstacle->words);
}
