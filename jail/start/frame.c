#include "jail/start/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <jansson.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/plan.h"
#include "jail/policy/system.h"

#define INFO_SIZE_MAX 1024

typedef struct {
    GString *arguments; /* each ends in a NUL */
    GArray *fds;        /* owned */
} Bubblewrap;

static void
bubblewrap_clear(Bubblewrap *command)
{
    g_string_free(command->arguments, TRUE);
    for (unsigned i = 0; i < command->fds->len; i++)
        close(g_array_index(command->fds, int, i));
    g_array_unref(command->fds);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bubblewrap, bubblewrap_clear)

static G_GNUC_NULL_TERMINATED void
add(Bubblewrap *command, ...)
{
    va_list words;
    va_start(words, command);
    for (const char *word; (word = va_arg(words, const char *)) != NULL;)
        g_string_append_len(command->arguments, word, (gssize)strlen(word) + 1);
    va_end(words);
}

/* Takes @fd, and returns the number that it will have in bubblewrap. The caller owns that. */
static char *
pass_fd(Bubblewrap *command, int fd)
{
    g_array_append_val(command->fds, fd);
    return g_strdup_printf("%u", HELPER_FIRST_EXTRA_FD + command->fds->len - 1);
}

static bool
add_step(Bubblewrap *command, const Step *step, GError **error)
{
    if (step->kind == STEP_COPY) {
        int fd = open(step->source, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return fail_with(error, "cannot put %s in the Jail: %m.", step->source);
        g_autofree char *mode = g_strdup_printf("%#o", plan_mode_of(step));
        g_autofree char *number = pass_fd(command, fd);
        add(command, "--perms", mode, "--file", number, step->target, NULL);
    } else if (step->kind == STEP_PROC) {
        add(command, "--proc", step->target, NULL);
    } else {
        add(command, step->kind == STEP_LINK ? "--symlink" : "--ro-bind", step->source,
            step->target, NULL);
    }
    return true;
}

/* There is no --die-with-parent, which would kill an agent in the middle of a token refresh. */
static bool
add_options(Bubblewrap *command, const FrameOptions *options, GError **error)
{
    add(command, "--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts",
        "--unshare-cgroup", "--cap-drop", "ALL", "--as-pid-1", "--hostname", JAIL_HOST_NAME, NULL);
    if (!options->shares_network)
        add(command, "--unshare-net", NULL);
    if (!options->may_nest)
        add(command, "--disable-userns", NULL);
    g_autofree char *init = g_build_filename(options->libexec, "slop-init", NULL);
    g_autoptr(GPtrArray) plan = plan_new_base(init);
    for (unsigned i = 0; i < plan->len; i++)
        if (!add_step(command, plan->pdata[i], error))
            return false;
    return true;
}

/* bubblewrap writes one JSON object, in pieces. NULL if it exits first. */
static json_t *
read_info(int fd)
{
    char text[INFO_SIZE_MAX];
    size_t used = 0;
    while (memchr(text, '}', used) == NULL) {
        ssize_t count =
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, HELPER_START_MILLISECONDS) > 0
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

bool
frame_await(Frame *frame, GError **error)
{
    json_auto_t *info = read_info(frame->info);
    int pid = 0;
    if (json_unpack(info, "{si}", "child-pid", &pid) == 0) {
        g_autofd int process = helper_open_pid(pid);
        frame->network = frame->shares_network ? -1 : open_namespace(info, pid, "net");
        frame->mounts = open_namespace(info, pid, "mnt");
        if (frame->mounts >= 0)
            frame->process = g_steal_fd(&process);
    }
    g_clear_fd(&frame->info, NULL);

    if (frame->process < 0 || (frame->network < 0 && !frame->shares_network))
        return fail_with(error, "bubblewrap made no Jail, and did not say why.");
    return true;
}

static bool
start(Frame *frame, const FrameOptions *options, GError **error)
{
    g_auto(Bubblewrap) command = {g_string_new(NULL), g_array_new(FALSE, FALSE, sizeof(int))};

    /* bubblewrap gets the pipe's reading end as well. Otherwise, if the launcher were killed now,
     * it would die of SIGPIPE, and leave its child waiting for ever. */
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return false;
    frame->info = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
    g_free(pass_fd(&command, ends[0]));
    g_autofree char *info_number = pass_fd(&command, ends[1]);
    add(&command, "--info-fd", info_number, NULL);
    if (!add_options(&command, options, error))
        return false;

    int arguments = helper_memfd(command.arguments->str, command.arguments->len, error);
    if (arguments < 0)
        return false;
    g_autofree char *arguments_number = pass_fd(&command, arguments);

    HelperStart how = {
        .argv = (const char *[]){options->bubblewrap, "--args", arguments_number, PLAN_INIT_PATH,
                                 options->may_nest ? INIT_NESTING : NULL, NULL},
        .input = -1,
        .output = -1,
        .diagnostics = frame->diagnostics[1],
        .extras = (const int *)(void *)command.fds->data,
        .extra_count = command.fds->len,
    };
    return helper_start(&frame->init, &how, error);
}

Frame *
frame_new(const FrameOptions *options, GError **error)
{
    g_autoptr(Frame) frame = g_new(Frame, 1);
    *frame = (Frame){
        .may_nest = options->may_nest,
        .shares_network = options->shares_network,
        .init = HELPER_NONE,
        .diagnostics = {-1, -1},
        .info = -1,
        .process = -1,
        .network = -1,
        .mounts = -1,
    };
    if (!g_unix_open_pipe(frame->diagnostics, FD_CLOEXEC, error) || !start(frame, options, error))
        return NULL;
    return g_steal_pointer(&frame);
}

void
frame_end(Frame *frame)
{
    /* A bubblewrap that is killed early leaves its child waiting for ever. */
    helper_end_group(&frame->init, HELPER_END_MILLISECONDS);
    if (frame->process >= 0)
        syscall(SYS_pidfd_send_signal, frame->process, SIGKILL, NULL, 0);
    g_clear_fd(&frame->process, NULL);
}

void
frame_free(Frame *frame)
{
    frame_end(frame);
    g_clear_fd(&frame->diagnostics[0], NULL);
    g_clear_fd(&frame->diagnostics[1], NULL);
    g_clear_fd(&frame->info, NULL);
    g_clear_fd(&frame->network, NULL);
    g_clear_fd(&frame->mounts, NULL);
    g_free(frame);
}
