#include "jail/guard/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/kept.h"
#include "jail/guard/watch.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"

#define FILES_FOR_THREADS 256

typedef struct {
    Walk *walk;
    GMutex lock; /* of the rest, and of the walk's results */
    GCond news;
    GQueue folders;
    unsigned busy;
    unsigned files;
} Shared;

/* A folder that is being listed. */
typedef struct {
    Shared *shared;
    char *buffer;
    const char *path;
    int fd;
    GArray *clean; /* or NULL */
    gint64 began;  /* the real time */
} Place;

static void
find_clear(void *find)
{
    g_free(((Find *)find)->path);
}

Walk
walk_new(ScanLevel scan_level, const Records *records, Seen *seen)
{
    Walk walk = {
        .scan_level = scan_level,
        .records = records,
        .seen = seen,
        .deadline = g_get_monotonic_time() + GUARD_SCAN_SECONDS * G_TIME_SPAN_SECOND,
        .finds = g_array_new(FALSE, FALSE, sizeof(Find)),
        .clean = g_array_new(FALSE, FALSE, sizeof(guint64)),
    };
    g_array_set_clear_func(walk.finds, find_clear);
    return walk;
}

void
walk_clear(Walk *walk)
{
    g_array_unref(walk->finds);
    g_array_unref(walk->clean);
}

static void
add_find(const Place *place, FindKind kind, const char *name, const char *reason)
{
    int error = errno;
    Find find = {kind, g_build_filename(place->path, name, NULL), reason, error};
    g_mutex_lock(&place->shared->lock);
    g_array_append_val(place->shared->walk->finds, find);
    g_mutex_unlock(&place->shared->lock);
}

/* Unless it has only gone, or become something else. */
static void
add_closed(const Place *place, const char *name)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EISDIR &&
        errno != ESPIPE && errno != ENXIO)
        add_find(place, FIND_CLOSED, name, NULL);
}

/* The key is from before the read, so that a write in between is not taken for seen. */
static const char *
judge_content(const Place *place, const char *name, guint64 inode)
{
    Seen *seen = place->shared->walk->seen;
    struct statx status;
    guint64 key = 0;
    if (place->clean != NULL) {
        seen_expect(seen, inode);
        if (statx(place->fd, name, AT_SYMLINK_NOFOLLOW, SEEN_STATX_MASK, &status) == 0)
            key = seen_key(name, &status, place->began);
    }
    if (key != 0 && seen_has(seen, key))
        return NULL;

    ssize_t length = rules_read(place->fd, name, O_NOFOLLOW, place->buffer);
    if (length < 0) {
        add_closed(place, name);
        return NULL;
    }
    const char *reason = rules_judge_content(name, place->buffer, (size_t)length);
    if (reason == NULL && key != 0)
        g_array_append_val(place->clean, key);
    return reason;
}

static void
visit_file(Place *place, const char *name, guint64 inode)
{
    const Walk *walk = place->shared->walk;
    const char *reason = NULL;
    if (walk->scan_level != SCAN_LEVEL_RECORDS && (reason = rules_judge_name(name)) == NULL)
        reason = judge_content(place, name, inode);
    if (reason != NULL || records_know_inode(walk->records, inode))
        add_find(place, FIND_SECRET, name, reason);
}

static void
visit_folder(const Place *place, const char *name)
{
    Shared *shared = place->shared;
    ScanLevel scan_level = shared->walk->scan_level;
    if (scan_level == SCAN_LEVEL_TOP || (scan_level != SCAN_LEVEL_RECORDS &&
                                         (rules_skip_folder(name) || g_str_equal(name, ".git"))))
        return;

    g_autofree char *path = g_build_filename(place->path, name, NULL);
    const View *view = views_find(path);
    if (kept_covers(path) ||
        (scan_level != SCAN_LEVEL_RECORDS && view != NULL && view->scan_level != scan_level &&
         view->scan_level != SCAN_LEVEL_TOP && g_str_equal(view->source, path)))
        return;

    g_mutex_lock(&shared->lock);
    g_queue_push_tail(&shared->folders, g_steal_pointer(&path));
    g_cond_signal(&shared->news);
    g_mutex_unlock(&shared->lock);
}

static void
visit(Place *place, const char *name, unsigned char type, guint64 inode)
{
    ScanLevel scan_level = place->shared->walk->scan_level;
    if (scan_level == SCAN_LEVEL_ALL || scan_level == SCAN_LEVEL_CHANGES) {
        if (g_str_equal(name, ".git") ||
            (g_str_equal(name, "HEAD") && faccessat(place->fd, "refs", F_OK, 0) == 0))
            add_find(place, FIND_REPOSITORY, name, NULL);
        else if (type != DT_DIR && autorun_matches(place->path, name))
            add_find(place, FIND_AUTORUN, name, NULL);
    }
    if (type == DT_DIR)
        visit_folder(place, name);
    else if (type == DT_REG && scan_level != SCAN_LEVEL_CHANGES)
        visit_file(place, name, inode);
}

/* One whose names can be read, but not its files, is closed too. */
static DIR *
open_folder(const char *path)
{
    struct stat status;
    errno = ENAMETOOLONG;
    g_autoptr(DIR) folder = strlen(path) <= WALK_PATH_MAX ? host_list(path) : NULL;
    return folder != NULL && fstatat(dirfd(folder), ".", &status, 0) == 0 ? g_steal_pointer(&folder)
                                                                          : NULL;
}

static const struct dirent *
next_entry(const Place *place, DIR *folder)
{
    errno = 0;
    const struct dirent *entry = host_next(folder);
    if (entry == NULL && errno != 0)
        add_closed(place, NULL);
    return entry;
}

static unsigned
list_folder(Shared *shared, char *buffer, const char *path)
{
    Walk *walk = shared->walk;
    g_autoptr(GArray) clean = g_array_new(FALSE, FALSE, sizeof(guint64));
    Place place = {shared, buffer, path, -1, walk->seen != NULL ? clean : NULL, g_get_real_time()};
    g_autoptr(DIR) folder = open_folder(path);
    if (folder == NULL) {
        add_closed(&place, NULL);
        return 0;
    }

    place.fd = dirfd(folder);
    if (walk->scan_level != SCAN_LEVEL_RECORDS)
        watch_folder(place.fd, path, WATCH_TREE);

    unsigned count = 0;
    const struct dirent *entry;
    while ((entry = next_entry(&place, folder)) != NULL &&
           (++count % FILES_FOR_THREADS != 0 || g_get_monotonic_time() < walk->deadline))
        visit(&place, entry->d_name, entry->d_type, entry->d_ino);

    g_mutex_lock(&shared->lock);
    g_array_append_vals(walk->clean, clean->data, clean->len);
    walk->was_cut |= entry != NULL;
    g_mutex_unlock(&shared->lock);
    return count;
}

/* Until no folder is left, or this many files have been seen in all. */
static void
work(Shared *shared, unsigned enough)
{
    g_autofree char *buffer = g_malloc(RULES_CONTENT_MAX);
    g_mutex_lock(&shared->lock);
    while (shared->files < enough && g_get_monotonic_time() < shared->walk->deadline &&
           (shared->folders.length > 0 || shared->busy > 0)) {
        g_autofree char *path = g_queue_pop_head(&shared->folders);
        if (path == NULL) {
            g_cond_wait(&shared->news, &shared->lock);
            continue;
        }
        shared->busy++;
        g_mutex_unlock(&shared->lock);
        unsigned count = list_folder(shared, buffer, path);
        g_mutex_lock(&shared->lock);
        shared->busy--;
        shared->files += count;
    }
    g_cond_broadcast(&shared->news);
    g_mutex_unlock(&shared->lock);
}

static void *
help(void *shared)
{
    work(shared, WALK_FILES_MAX);
    return NULL;
}

static void
work_together(Shared *shared)
{
    GThread *threads[WALK_THREADS_MAX] = {0};
    for (unsigned i = 1; i < MIN(g_get_num_processors(), WALK_THREADS_MAX); i++)
        threads[i] = g_thread_try_new(NULL, help, shared, NULL);
    help(shared);
    for (unsigned i = 1; i < WALK_THREADS_MAX; i++)
        if (threads[i] != NULL)
            g_thread_join(threads[i]);
}

static void
visit_alone(Shared *shared, const char *path, const struct statx *status)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *buffer = S_ISREG(status->stx_mode) ? g_malloc(RULES_CONTENT_MAX) : NULL;
    g_autofd int fd = host_open(folder, O_PATH | O_DIRECTORY);
    if (fd >= 0)
        visit(&(Place){shared, buffer, folder, fd}, strrchr(path, '/') + 1,
              IFTODT(status->stx_mode), status->stx_ino);
}

void
walk_path(Walk *walk, const char *path)
{
    Shared shared = {.walk = walk};
    struct statx status;
    const View *view = views_find(path);
    if (kept_covers(path))
        return;
    if (!host_stat(path, &status)) {
        add_closed(&(Place){&shared, .path = path}, NULL);
        return;
    }
    if (S_ISDIR(status.stx_mode) && (walk->scan_level == SCAN_LEVEL_RECORDS ||
                                     (view != NULL && g_str_equal(view->source, path))))
        g_queue_push_tail(&shared.folders, g_strdup(path));
    else
        visit_alone(&shared, path, &status);

    if (shared.folders.length > 0)
        work(&shared, FILES_FOR_THREADS);
    if (shared.folders.length > 0)
        work_together(&shared);
    walk->was_cut |= shared.folders.length > 0;
    g_queue_clear_full(&shared.folders, g_free);
}

/* A Jail is the same user, and can open up what that user owns. */
bool
walk_is_closed_to_jail(const Find *find)
{
    struct stat status;
    g_autofd int fd = host_open(find->path, O_PATH);
    if (find->error == ENAMETOOLONG)
        return false;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    return (find->error == EACCES || find->error == EPERM) && status.st_uid != getuid() &&
           (!S_ISDIR(status.st_mode) || fstatat(fd, ".", &status, 0) < 0);
}
