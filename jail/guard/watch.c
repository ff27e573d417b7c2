#include "jail/guard/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "jail/guard/host.h"
#include "jail/guard/report.h"

#define EVENTS                                                                                     \
    (IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR | IN_EXCL_UNLINK |      \
     IN_MASK_ADD)

typedef struct {
    char *path;
    unsigned reasons;
} Folder;

static int inotify = -1;
static GMutex lock;
static GHashTable *folders; /* by inotify's number */
static bool is_whole;

static void
folder_free(void *folder)
{
    g_free(((Folder *)folder)->path);
    g_free(folder);
}

static void
complain(const char *setting)
{
    is_whole = false;
    report_warning(
        "there are no more file watches, so a secret that appears from now on may not be masked, nor a replaced file protected again. Raise the limit: sudo sysctl -w fs.inotify.%s",
        setting);
}

int
watch_init(void)
{
    folders = g_hash_table_new_full(NULL, NULL, NULL, folder_free);
    inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    is_whole = true;
    if (inotify < 0)
        complain("max_user_instances=1024");
    return inotify;
}

void
watch_folder(int fd, const char *path, unsigned reason)
{
    char name[16]; /* in /proc/self/fd, the working directory */
    g_snprintf(name, sizeof name, "%d", fd);
    int number = inotify >= 0 ? inotify_add_watch(inotify, name,
                                                  EVENTS | (reason == WATCH_GIT ? IN_MODIFY : 0))
                              : -1;
    bool is_full = number < 0 && inotify >= 0 && errno == ENOSPC;

    g_mutex_lock(&lock);
    if (is_full)
        complain("max_user_watches=1048576");
    if (number >= 0) {
        const Folder *before = g_hash_table_lookup(folders, GINT_TO_POINTER(number));
        Folder folder = {g_strdup(path), reason | (before != NULL ? before->reasons : 0)};
        g_hash_table_insert(folders, GINT_TO_POINTER(number), g_memdup2(&folder, sizeof folder));
    }
    g_mutex_unlock(&lock);
}

void
watch_path(const char *path, unsigned reason)
{
    g_autofd int fd = inotify >= 0 ? host_open(path, O_PATH | O_DIRECTORY) : -1;
    if (fd >= 0)
        watch_folder(fd, path, reason);
}

static void
tell(const struct inotify_event *event, void (*heard)(const Change *))
{
    static uint32_t cookie;
    static char *former_path;

    const Folder *folder = g_hash_table_lookup(folders, GINT_TO_POINTER(event->wd));
    if (event->mask & IN_Q_OVERFLOW)
        heard(NULL);
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(folders, GINT_TO_POINTER(event->wd));
    if (folder == NULL || event->len == 0)
        return;

    g_autofree char *path = g_strdup(folder->path); /* the listener may watch it anew */
    if (event->mask & IN_MOVED_FROM) {
        g_free(former_path);
        former_path = g_build_filename(path, event->name, NULL);
        cookie = event->cookie;
    }
    bool was_moved = (event->mask & IN_MOVED_TO) && event->cookie == cookie;
    heard(
        &(Change){path, event->name, folder->reasons, event->mask, was_moved ? former_path : NULL});
}

bool
watch_drain(void (*heard)(const Change *))
{
    _Alignas(struct inotify_event) char buffer[16384];
    ssize_t length = read(inotify, buffer, sizeof buffer);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        tell(event, heard);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return length > 0;
}

bool
watch_is_whole(void)
{
    return is_whole;
}
