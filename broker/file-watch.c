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

struct Footing {
    GMainLoop *loop;
    int inotify;
    guint source;
    struct {
        char *path;
        struct stat status;
    } files[FILE_COUNT];
};

static bool
is_in_place(const Footing *footing, int file)
{
    struct stat now;
    return stat(footing->files[file].path, &now) == 0 &&
           now.st_dev == footing->files[file].status.st_dev &&
           now.st_ino == footing->files[file].status.st_ino;
}

bool
footing_is_taken(const Footing *footing)
{
    return !is_in_place(footing, FILE_LOCK) && access(footing->files[FILE_LOCK].path, F_OK) == 0;
}

static gboolean
on_removal(int fd, GIOCondition condition, void *data)
{
    const Footing *footing = data;
    char events[4096];
    while (read(fd, events, sizeof events) > 0)
        continue;

    for (int file = 0; file < FILE_COUNT; file++)
        if (!is_in_place(footing, file))
            g_main_loop_quit(footing->loop);
    return G_SOURCE_CONTINUE;
}

Footing *
footing_new(const BrokerSite *site, const char *runtime, GMainLoop *loop, GError **error)
{
    static const char *const names[FILE_COUNT] = {SITE_LOCK, SITE_REGISTRY, SITE_SOCKET,
                                                  RUNTIME_LEASES, RUNTIME_LOGINS};

    g_autofd int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0 || inotify_add_watch(inotify, site->state, REMOVALS) < 0 ||
        inotify_add_watch(inotify, runtime, REMOVALS) < 0) {
        g_set_error(error, BROKER_ERROR, 0, "cannot watch %s: %m. Raise the fs.inotify limits.",
                    site->state);
        return NULL;
    }

    Footing *footing = g_new0(Footing, 1);
    footing->loop = loop;
    footing->inotify = g_steal_fd(&inotify);
    footing->source =
        g_unix_fd_add_full(G_PRIORITY_HIGH, footing->inotify, G_IO_IN, on_removal, footing, NULL);
    for (int file = 0; file < FILE_COUNT; file++) {
        footing->files[file].path =
            g_build_filename(file < FILE_LEASES ? site->state : runtime, names[file], NULL);
        stat(footing->files[file].path, &footing->files[file].status);
    }
    return footing;
}

void
footing_free(Footing *footing)
{
    for (int file = 0; file < FILE_COUNT; file++)
        g_free(footing->files[file].path);
    g_source_remove(footing->source);
    close(footing->inotify);
    g_free(footing);
}
