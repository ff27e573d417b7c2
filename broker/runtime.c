#include "broker/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "jail/sys/path.h"

static bool
is_private(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           (status.st_mode & 077) == 0;
}

static bool
make_private(const char *path, GError **error)
{
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return fail_with(error, "cannot create %s: %m. Check XDG_RUNTIME_DIR.", path);
    if (!is_private(path))
        return fail_with(error,
                         "%s is not a directory that is yours alone (mode 700). Remove it, or set "
                         "XDG_RUNTIME_DIR to one that is.",
                         path);
    return true;
}

/* Returns whether nothing is left. */
static bool
remove_if_unused(const char *runtime)
{
    static const char *const parts[] = {BROKER_SOCKET, RUNTIME_LOGINS, RUNTIME_LEASES};
    bool is_removed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *path = g_build_filename(runtime, parts[i], NULL);
        is_removed = g_remove(path) == 0 || errno == ENOENT;
    }

    /* With no Lease left, no guard uses the file by which they share out inotify's watches. */
    g_autofree char *launch_dirs = g_build_filename(runtime, RUNTIME_LAUNCH_DIRS, NULL);
    g_autofree char *watches = g_build_filename(launch_dirs, "watches", NULL);
    if (is_removed)
        unlink(watches);
    rmdir(launch_dirs);
    return rmdir(runtime) == 0 || errno == ENOENT;
}

static char *
find_inherited(const BrokerPaths *paths)
{
    g_autofree char *link = g_build_filename(paths->state, BROKER_SOCKET, NULL);
    g_autofree char *target = g_file_read_link(link, NULL);
    if (target == NULL)
        return NULL;

    /* The last name stands for the registry. If it differs, the state directory is a copy, and
     * the link leads to the original's broker. */
    g_autofree char *earlier = g_path_get_dirname(target);
    g_autofree char *parent = g_path_get_dirname(earlier);
    if (!g_str_has_suffix(earlier, strrchr(paths->runtime, '/')) || !is_private(parent) ||
        !is_private(earlier) || remove_if_unused(earlier))
        return NULL;
    return g_steal_pointer(&earlier);
}

char *
runtime_prepare(const BrokerPaths *paths, GError **error)
{
    g_autofree char *runtime = find_inherited(paths);
    if (runtime == NULL)
        runtime = g_strdup(paths->runtime);

    g_autofree char *parent = g_path_get_dirname(runtime);
    g_autofree char *leases = g_build_filename(runtime, RUNTIME_LEASES, NULL);
    g_autofree char *logins = g_build_filename(runtime, RUNTIME_LOGINS, NULL);
    g_autofree char *launch_dirs = g_build_filename(runtime, RUNTIME_LAUNCH_DIRS, NULL);
    if (!make_private(parent, error) || !make_private(runtime, error) ||
        !make_private(leases, error) || !make_private(logins, error) ||
        !make_private(launch_dirs, error))
        return NULL;
    return g_steal_pointer(&runtime);
}

int
runtime_listen(const BrokerPaths *paths, const char *runtime, GError **error)
{
    g_autofree char *path = g_build_filename(runtime, BROKER_SOCKET, NULL);
    g_autofree char *link = g_build_filename(paths->state, BROKER_SOCKET, NULL);
    unlink(path);

    g_autofd int fd = path_listen(path, SOCK_STREAM);
    if (fd < 0 || !disk_place_link(path, link))
        return fail_negative(error, "cannot create the broker's socket %s: %m", link);
    return g_steal_fd(&fd);
}

#define REMOVALS (IN_DELETE | IN_MOVE | IN_MOVE_SELF)

enum {
    FILE_LOCK,
    FILE_REGISTRY,
    FILE_SOCKET,
    FILE_LEASES, /* this and the next are in the runtime directory */
    FILE_LOGINS,
    FILE_COUNT
};

static struct {
    char *path;
    struct stat status;
} watched[FILE_COUNT];

static bool
is_in_place(int file)
{
    struct stat now;
    return stat(watched[file].path, &now) == 0 && now.st_dev == watched[file].status.st_dev &&
           now.st_ino == watched[file].status.st_ino;
}

static gboolean
on_removal(int fd, GIOCondition condition, void *loop)
{
    char events[4096];
    while (read(fd, events, sizeof events) > 0)
        continue;

    for (int file = 0; file < FILE_COUNT; file++)
        if (!is_in_place(file))
            g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

bool
runtime_watch(const BrokerPaths *paths, const char *runtime, GMainLoop *loop, GError **error)
{
    static const char *const names[FILE_COUNT] = {BROKER_LOCK, BROKER_REGISTRY, BROKER_SOCKET,
                                                  RUNTIME_LEASES, RUNTIME_LOGINS};

    g_autofd int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0 || inotify_add_watch(inotify, paths->state, REMOVALS) < 0 ||
        inotify_add_watch(inotify, runtime, REMOVALS) < 0)
        return fail_with(error, "cannot watch %s: %m. Raise the fs.inotify limits.", paths->state);

    g_unix_fd_add_full(G_PRIORITY_HIGH, g_steal_fd(&inotify), G_IO_IN, on_removal, loop, NULL);
    for (int file = 0; file < FILE_COUNT; file++) {
        watched[file].path =
            g_build_filename(file < FILE_LEASES ? paths->state : runtime, names[file], NULL);
        stat(watched[file].path, &watched[file].status);
    }
    return true;
}

void
runtime_leave(const char *runtime)
{
    if (!is_in_place(FILE_LOCK) && access(watched[FILE_LOCK].path, F_OK) == 0)
        return;

    /* While anything is left, the link tells the next broker where. */
    if (remove_if_unused(runtime))
        unlink(watched[FILE_SOCKET].path);
}
