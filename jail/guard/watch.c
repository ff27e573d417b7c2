#include "jail/guard/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "jail/guard/view.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"

#define EVENTS                                                                                     \
    (IN_CREATE | IN_CLOSE_WRITE | IN_MOVED_TO | IN_ONLYDIR | IN_EXCL_UNLINK | IN_MASK_ADD)

typedef struct {
    unsigned reasons;
    char path[];
} WatchedFolder;

/* The user's limit is counted in shares, of which all guards together take half. A guard has a
 * share while it holds a lock on that byte of a file. Trees leave the last ones to what must stay
 * locked. */
#define SHARES 512
#define SHARES_FOR_ALL (SHARES / 2)
#define SHARES_FOR_TREES (SHARES_FOR_ALL * 3 / 4)

static int inotify = -1;
static GMutex lock;
static GHashTable *folders; /* by inotify's number */
static int is_complete;
static int shares = -1;
static bool has_share[SHARES_FOR_ALL];
static unsigned share_size, allowed;
static int trees_are_full;

static unsigned
read_limit(const char *path)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? conf_to_number(text) : G_MAXUINT;
}

int
watch_init(const char *launch_dir)
{
    g_autofree char *folder = g_path_get_dirname(launch_dir);
    g_autofree char *path = g_build_filename(folder, "watches", NULL);
    shares = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    unsigned of_machine = read_limit("/proc/sys/fs/inotify/max_user_watches");
    unsigned of_namespace = read_limit("/proc/sys/user/max_inotify_watches");
    share_size = MIN(of_machine, of_namespace) / SHARES;
    folders = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    is_complete = inotify >= 0;
    return inotify;
}

static bool
take_share(int limit)
{
    for (int i = 0; i < limit && share_size > 0; i++) {
        struct flock byte = {.l_type = F_WRLCK, .l_start = i, .l_len = 1};
        if (!has_share[i] && fcntl(shares, F_OFD_SETLK, &byte) == 0) {
            allowed += share_size;
            return has_share[i] = true;
        }
    }
    return false;
}

/* On any other, a change may be made by another machine, or behind this kernel's back. */
static bool
is_local(int fd)
{
    static const unsigned types[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,
        TMPFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, 0x2fc12fc1 /* ZFS */, 0xca451a4e /* bcachefs */,
    };
    struct statfs filesystem = {0};
    fstatfs(fd, &filesystem);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((unsigned)filesystem.f_type == types[i])
            return true;
    return false;
}

void
watch_folder(int fd, const char *path, unsigned reason)
{
    char name[16]; /* in /proc/self/fd, the working directory */
    g_snprintf(name, sizeof name, "%d", fd);
    bool is_tree = reason == WATCH_TREE;
    if (inotify < 0 || (is_tree && g_atomic_int_get(&trees_are_full)))
        return;

    int number = inotify_add_watch(inotify, name, EVENTS | (reason == WATCH_GIT ? IN_MODIFY : 0));
    bool is_watched = number >= 0 ? is_local(fd) : errno == EACCES;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const WatchedFolder *before = g_hash_table_lookup(folders, GINT_TO_POINTER(number));
    if (number >= 0 && before == NULL && g_hash_table_size(folders) >= allowed &&
        !take_share(is_tree ? SHARES_FOR_TREES : SHARES_FOR_ALL)) {
        inotify_rm_watch(inotify, number);
        g_atomic_int_set(&trees_are_full, true);
        is_watched = false;
    } else if (number >= 0) {
        WatchedFolder *folder = g_malloc(sizeof *folder + strlen(path) + 1);
        folder->reasons = reason | (before != NULL ? before->reasons : 0);
        memcpy(folder->path, path, strlen(path) + 1);
        g_hash_table_insert(folders, GINT_TO_POINTER(number), folder);
    }
    if (!is_watched)
        g_atomic_int_set(&is_complete, false);
}

void
watch_path(const char *path, unsigned reason)
{
    g_autofd int fd = inotify >= 0 ? host_open(path, O_PATH | O_DIRECTORY) : -1;
    if (fd >= 0)
        watch_folder(fd, path, reason);
}

void
watch_with_parents(const char *path, unsigned reason)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (views_is_swept(parent))
        watch_with_parents(parent, reason);
    watch_path(path, reason);
}

static void
tell(const struct inotify_event *event, void (*handle)(const Change *))
{
    g_mutex_lock(&lock);
    const WatchedFolder *folder = g_hash_table_lookup(folders, GINT_TO_POINTER(event->wd));
    g_autofree char *path = folder != NULL ? g_strdup(folder->path) : NULL;
    unsigned reasons = folder != NULL ? folder->reasons : 0;
    if (event->mask & IN_IGNORED)
        g_hash_table_remove(folders, GINT_TO_POINTER(event->wd));
    g_mutex_unlock(&lock);

    if (event->mask & IN_Q_OVERFLOW)
        handle(NULL);
    if (path != NULL && event->len > 0)
        handle(&(Change){path, event->name, reasons, event->mask});
}

bool
watch_drain(void (*handle)(const Change *))
{
    _Alignas(struct inotify_event) char buffer[16384];
    ssize_t length = read(inotify, buffer, sizeof buffer);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        tell(event, handle);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return length > 0;
}

bool
watch_is_complete(void)
{
    return g_atomic_int_get(&is_complete);
}
