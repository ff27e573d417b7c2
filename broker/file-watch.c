#include "broker/file-watch.h"

#include <glib-unix.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/runtime.h"

#define REMOVALS (IN_DELETE | IN_MOVE | IN_MOVE_SELF)

enum {
    FILE_LOCK,
    FILE_REGISTRY,
    FILE_SOCKET,
    FILE_LEASES, /* this and the next are in the runtime directory */
    FILE_LOGINS,
    FILE_COUNT
};

struct FileWatch {
    GMainLoop *loop;
    int inotify;
    guint source;
    struct {
        char *path;
        struct stat status;
    } files[FILE_COUNT];
};

static bool
is_in_place(const FileWatch *file_watch, int file)
{
    struct stat now;
    return stat(file_watch->files[file].path, &now) == 0 &&
           now.st_dev == file_watch->files[file].status.st_dev &&
           now.st_ino == file_watch->files[file].status.st_ino;
}

bool
file_watch_is_taken(const FileWatch *file_watch)
{
    return !is_in_place(file_watch, FILE_LOCK) &&
           access(file_watch->files[FILE_LOCK].path, F_OK) == 0;
}

static gboolean
on_removal(int fd, GIOCondition condition, void *data)
{
    const FileWatch *file_watch = data;
    char events[4096];
    while (read(fd, events, sizeof events) > 0)
        continue;

    for (int file = 0; file < FILE_COUNT; file++)
        if (!is_in_place(file_watch, file))
            g_main_loop_quit(file_watch->loop);
    return G_SOURCE_CONTINUE;
}

FileWatch *
file_watch_new(const BrokerPaths *paths, const char *runtime, GMainLoop *loop, GError **error)
{
    static const char *const names[FILE_COUNT] = {BROKER_LOCK, BROKER_REGISTRY, BROKER_SOCKET,
                                                  RUNTIME_LEASES, RUNTIME_LOGINS};

    g_autofd int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0 || inotify_add_watch(inotify, paths->state, REMOVALS) < 0 ||
        inotify_add_watch(inotify, runtime, REMOVALS) < 0) {
        g_set_error(error, BROKER_ERROR, 0, "cannot watch %s: %m. Raise the fs.inotify limits.",
                    paths->state);
        return NULL;
    }

    FileWatch *file_watch = g_new0(FileWatch, 1);
    file_watch->loop = loop;
    file_watch->inotify = g_steal_fd(&inotify);
    file_watch->source = g_unix_fd_add_full(G_PRIORITY_HIGH, file_watch->inotify, G_IO_IN,
                                            on_removal, file_watch, NULL);
    for (int file = 0; file < FILE_COUNT; file++) {
        file_watch->files[file].path =
            g_build_filename(file < FILE_LEASES ? paths->state : runtime, names[file], NULL);
        stat(file_watch->files[file].path, &file_watch->files[file].status);
    }
    return file_watch;
}

void
file_watch_free(FileWatch *file_watch)
{
    for (int file = 0; file < FILE_COUNT; file++)
        g_free(file_watch->files[file].path);
    g_source_remove(file_watch->source);
    close(file_watch->inotify);
    g_free(file_watch);
}
