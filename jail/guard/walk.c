#include "jail/guard/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/notable.h"
#include "jail/guard/rules.h"
#include "jail/guard/watch.h"

#define FIRST_READ_SIZE (64 << 10) /* a binary file is left after this */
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
    gint64 seen_until;
    bool has_read;
} Place;

static void
find_clear(void *find)
{
    g_free(((Find *)find)->path);
}

Walk
walk_new(Sight sight, const Records *records, Seen *seen)
{
    Walk walk = {sight, records, seen,
                 g_get_monotonic_time() + GUARD_SCAN_SECONDS * G_TIME_SPAN_SECOND,
                 g_array_new(FALSE, FALSE, sizeof(Find))};
    g_array_set_clear_func(walk.finds, find_clear);
    return walk;
}

void
walk_clear(Walk *walk)
{
    g_array_unref(walk->finds);
}

static void
add_find(const Place *place, FindKind kind, const char *name, const char *reason)
{
    Find find = {kind, g_build_filename(place->path, name, NULL), reason};
    g_mutex_lock(&place->shared->lock);
    g_array_append_val(place->shared->walk->finds, find);
    g_mutex_unlock(&place->shared->lock);
}

static const char *
judge_content(Place *place, const char *name)
{
    g_autofd int fd =
        openat(place->fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t length = fd >= 0 ? pread(fd, place->buffer, FIRST_READ_SIZE, 0) : -1;
    place->has_read = true;
    if (length == FIRST_READ_SIZE && !rules_is_binary(place->buffer, FIRST_READ_SIZE)) {
        ssize_t more =
            pread(fd, place->buffer + length, RULES_CONTENT_MAX - FIRST_READ_SIZE, length);
        length += MAX(more, 0);
    }
    return length > 0 ? rules_judge_content(name, place->buffer, (size_t)length) : NULL;
}

static void
visit_file(Place *place, const char *name, guint64 inode)
{
    const Walk *walk = place->shared->walk;
    const char *reason = NULL;
    if (walk->sight != SIGHT_RECORDS && (reason = rules_judge_name(name)) == NULL) {
        struct statx status;
        if (place->seen_until == 0 ||
            statx(place->fd, name, AT_SYMLINK_NOFOLLOW, STATX_CTIME, &status) < 0 ||
            host_nanoseconds(status.stx_ctime) >= place->seen_until)
            reason = judge_content(place, name);
    }
    if (reason != NULL || records_know_inode(walk->records, inode))
        add_find(place, FIND_SECRET, name, reason);
}

static void
visit_folder(const Place *place, const char *name)
{
    Shared *shared = place->shared;
    Sight sight = shared->walk->sight;
    if (sight == SIGHT_TOP ||
        (sight != SIGHT_RECORDS && (rules_skip_folder(name) || g_str_equal(name, ".git"))))
        return;

    g_autofree char *path = g_build_filename(place->path, name, NULL);
    const View *view = views_find(path);
    if (kept_covers(path) || (sight != SIGHT_RECORDS && view != NULL && view->sight != sight &&
                              view->sight != SIGHT_TOP && g_str_equal(view->source, path)))
        return;

    g_mutex_lock(&shared->lock);
    g_queue_push_tail(&shared->folders, g_steal_pointer(&path));
    g_cond_signal(&shared->news);
    g_mutex_unlock(&shared->lock);
}

static void
visit(Place *place, const char *name, unsigned char type, guint64 inode)
{
    Sight sight = place->shared->walk->sight;
    if (sight == SIGHT_ALL || sight == SIGHT_CHANGES) {
        if (g_str_equal(name, ".git") ||
            (g_str_equal(name, "HEAD") && faccessat(place->fd, "refs", F_OK, 0) == 0))
            add_find(place, FIND_REPOSITORY, name, NULL);
        else if (type != DT_DIR && notable_matches(place->path, name))
            add_find(place, FIND_NOTABLE, name, NULL);
    }
    if (type == DT_DIR)
        visit_folder(place, name);
    else if (type == DT_REG && sight != SIGHT_CHANGES)
        visit_file(place, name, inode);
}

static unsigned
list_folder(Shared *shared, char *buffer, const char *path)
{
    Walk *walk = shared->walk;
    g_autoptr(DIR) folder = host_list(path);
    Place place = {shared, buffer, path};
    struct stat status;
    if (folder == NULL || fstatat(dirfd(folder), ".", &status, 0) < 0) {
        if (errno == EACCES || errno == ENAMETOOLONG)
            add_find(&place, FIND_CLOSED, NULL, NULL);
        return 0;
    }

    place.fd = dirfd(folder);
    place.seen_until = walk->seen != NULL ? seen_until(walk->seen, &status) : 0;
    if (walk->sight != SIGHT_RECORDS)
        watch_folder(place.fd, path, WATCH_TREE);

    unsigned count = 0;
    const struct dirent *entry;
    while ((entry = host_next(folder)) != NULL &&
           (++count % FILES_FOR_THREADS != 0 || g_get_monotonic_time() < walk->deadline))
        visit(&place, entry->d_name, entry->d_type, entry->d_ino);
    if (entry == NULL && walk->seen != NULL)
        seen_add(walk->seen, &status);

    g_mutex_lock(&shared->lock);
    walk->has_read |= place.has_read;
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
    visit(&(Place){shared, buffer, folder, fd}, strrchr(path, '/') + 1, IFTODT(status->stx_mode),
          status->stx_ino);
}

void
walk_path(Walk *walk, const char *path)
{
    Shared shared = {.walk = walk};
    struct statx status;
    const View *view = views_find(path);
    if (!host_stat(path, &status) || kept_covers(path))
        return;
    if (S_ISDIR(status.stx_mode) &&
        (walk->sight == SIGHT_RECORDS || (view != NULL && g_str_equal(view->source, path))))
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
