#include "jail/guard/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/disarm.h"
#include "jail/guard/protected.h"
#include "jail/guard/watch.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"

#define FILES_FOR_THREADS 256

typedef struct {
    ScanLevel scan_level;
    const Records *records;
    ScanCache *cache;
    gint64 deadline; /* monotonic */

    GMutex lock; /* of the rest */
    Walk result;
    GArray *clean; /* keys for @cache */
    GCond news;
    GQueue folders;
    unsigned busy;
    unsigned files;
} WalkQueue;

/* A folder that is being listed. */
typedef struct {
    WalkQueue *queue;
    char *buffer;
    const char *path;
    int fd;
    GArray *clean; /* or NULL */
    gint64 began;  /* the real time */
} Listing;

static void
finding_clear(void *finding)
{
    g_free(((WalkFinding *)finding)->path);
}

void
walk_clear(Walk *walk)
{
    g_array_unref(walk->findings);
}

static void
add_finding(const Listing *listing, FindingKind kind, const char *name, const char *reason)
{
    int error = errno;
    WalkFinding finding = {kind, g_build_filename(listing->path, name, NULL), reason, error};
    g_mutex_lock(&listing->queue->lock);
    g_array_append_val(listing->queue->result.findings, finding);
    g_mutex_unlock(&listing->queue->lock);
}

/* Unless it has only gone, or become something else. */
static void
add_closed(const Listing *listing, const char *name)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EISDIR &&
        errno != ESPIPE && errno != ENXIO)
        add_finding(listing, FINDING_CLOSED, name, NULL);
}

/* The key is from before the read, so that a write in between is not taken for scanned. */
static const char *
judge_content(const Listing *listing, const char *name, guint64 inode)
{
    ScanCache *cache = listing->queue->cache;
    guint64 key = listing->clean != NULL
                      ? scan_cache_key(cache, listing->fd, name, inode, listing->began)
                      : 0;
    if (scan_cache_has(cache, key))
        return NULL;

    ssize_t length = rules_read(listing->fd, name, O_NOFOLLOW, listing->buffer);
    if (length < 0) {
        add_closed(listing, name);
        return NULL;
    }
    const char *reason = rules_judge_content(name, listing->buffer, (size_t)length);
    if (reason == NULL && key != 0)
        g_array_append_val(listing->clean, key);
    return reason;
}

static void
visit_file(Listing *listing, const char *name, guint64 inode)
{
    const WalkQueue *queue = listing->queue;
    const char *reason = NULL;
    if (queue->scan_level != SCAN_LEVEL_RECORDS && (reason = rules_judge_name(name)) == NULL)
        reason = judge_content(listing, name, inode);
    if (reason != NULL || records_know_inode(queue->records, inode))
        add_finding(listing, FINDING_SECRET, name, reason);
}

static void
visit_folder(const Listing *listing, const char *name)
{
    WalkQueue *queue = listing->queue;
    ScanLevel scan_level = queue->scan_level;
    if (scan_level == SCAN_LEVEL_TOP || (scan_level != SCAN_LEVEL_RECORDS &&
                                         (rules_skip_folder(name) || g_str_equal(name, ".git"))))
        return;

    g_autofree char *path = g_build_filename(listing->path, name, NULL);
    const View *view = views_find(path);
    if (protected_covers(path) ||
        (scan_level != SCAN_LEVEL_RECORDS && view != NULL && view->scan_level != scan_level &&
         view->scan_level != SCAN_LEVEL_TOP && g_str_equal(view->source, path)))
        return;

    g_mutex_lock(&queue->lock);
    g_queue_push_tail(&queue->folders, g_steal_pointer(&path));
    g_cond_signal(&queue->news);
    g_mutex_unlock(&queue->lock);
}

static void
visit(Listing *listing, const char *name, unsigned char type, guint64 inode)
{
    ScanLevel scan_level = listing->queue->scan_level;
    if (scan_level == SCAN_LEVEL_ALL || scan_level == SCAN_LEVEL_CHANGES) {
        if (g_str_equal(name, ".git") ||
            (g_str_equal(name, "HEAD") && faccessat(listing->fd, "refs", F_OK, 0) == 0))
            add_finding(listing, FINDING_REPOSITORY, name, NULL);
        else if (g_str_equal(name, ".git" POLICY_ASIDE))
            add_finding(listing, FINDING_SET_ASIDE, name, NULL);
        else if (type != DT_DIR && autorun_matches(listing->path, name))
            add_finding(listing, FINDING_AUTORUN, name, NULL);
    }
    if (type == DT_DIR)
        visit_folder(listing, name);
    else if (type == DT_REG && scan_level != SCAN_LEVEL_CHANGES)
        visit_file(listing, name, inode);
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
next_entry(const Listing *listing, DIR *folder)
{
    errno = 0;
    const struct dirent *entry = host_next(folder);
    if (entry == NULL && errno != 0)
        add_closed(listing, NULL);
    return entry;
}

static unsigned
list_folder(WalkQueue *queue, char *buffer, const char *path)
{
    g_autoptr(GArray) clean = g_array_new(FALSE, FALSE, sizeof(guint64));
    Listing listing = {
        queue, buffer, path, -1, queue->cache != NULL ? clean : NULL, g_get_real_time()};
    g_autoptr(DIR) folder = open_folder(path);
    if (folder == NULL) {
        add_closed(&listing, NULL);
        return 0;
    }

    listing.fd = dirfd(folder);
    if (queue->scan_level != SCAN_LEVEL_RECORDS)
        watch_folder(listing.fd, path, WATCH_TREE);

    unsigned count = 0;
    const struct dirent *entry;
    while ((entry = next_entry(&listing, folder)) != NULL &&
           (++count % FILES_FOR_THREADS != 0 || g_get_monotonic_time() < queue->deadline))
        visit(&listing, entry->d_name, entry->d_type, entry->d_ino);

    g_mutex_lock(&queue->lock);
    g_array_append_vals(queue->clean, clean->data, clean->len);
    queue->result.was_cut |= entry != NULL;
    g_mutex_unlock(&queue->lock);
    return count;
}

/* Until no folder is left, or this many files have been seen in all. */
static void
work(WalkQueue *queue, unsigned enough)
{
    g_autofree char *buffer = g_malloc(RULES_CONTENT_MAX);
    g_mutex_lock(&queue->lock);
    while (queue->files < enough && g_get_monotonic_time() < queue->deadline &&
           (queue->folders.length > 0 || queue->busy > 0)) {
        g_autofree char *path = g_queue_pop_head(&queue->folders);
        if (path == NULL) {
            g_cond_wait(&queue->news, &queue->lock);
            continue;
        }
        queue->busy++;
        g_mutex_unlock(&queue->lock);
        unsigned count = list_folder(queue, buffer, path);
        g_mutex_lock(&queue->lock);
        queue->busy--;
        queue->files += count;
    }
    g_cond_broadcast(&queue->news);
    g_mutex_unlock(&queue->lock);
}

static void *
help(void *queue)
{
    work(queue, WALK_FILES_MAX);
    return NULL;
}

static void
work_together(WalkQueue *queue)
{
    GThread *threads[WALK_THREADS_MAX] = {0};
    for (unsigned i = 1; i < MIN(g_get_num_processors(), WALK_THREADS_MAX); i++)
        threads[i] = g_thread_try_new(NULL, help, queue, NULL);
    help(queue);
    for (unsigned i = 1; i < WALK_THREADS_MAX; i++)
        if (threads[i] != NULL)
            g_thread_join(threads[i]);
}

static void
visit_alone(WalkQueue *queue, const char *path, const struct statx *status)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *buffer = S_ISREG(status->stx_mode) ? g_malloc(RULES_CONTENT_MAX) : NULL;
    g_autofd int fd = host_open(folder, O_PATH | O_DIRECTORY);
    if (fd >= 0)
        visit(&(Listing){queue, buffer, folder, fd}, basename(path), IFTODT(status->stx_mode),
              status->stx_ino);
}

Walk
walk_run(const char *path, ScanLevel scan_level, const Records *records, ScanCache *cache)
{
    g_autoptr(GArray) clean = g_array_new(FALSE, FALSE, sizeof(guint64));
    WalkQueue queue = {
        .scan_level = scan_level,
        .records = records,
        .cache = cache,
        .deadline = g_get_monotonic_time() + GUARD_SCAN_SECONDS * G_TIME_SPAN_SECOND,
        .result.findings = g_array_new(FALSE, FALSE, sizeof(WalkFinding)),
        .clean = clean,
    };
    g_array_set_clear_func(queue.result.findings, finding_clear);
    if (protected_covers(path))
        return queue.result;

    struct statx status;
    const View *view = views_find(path);
    if (!host_stat(path, &status))
        add_closed(&(Listing){&queue, .path = path}, NULL);
    else if (S_ISDIR(status.stx_mode) &&
             (scan_level == SCAN_LEVEL_RECORDS || view == NULL || g_str_equal(view->source, path)))
        g_queue_push_tail(&queue.folders, g_strdup(path));
    else
        visit_alone(&queue, path, &status);

    if (queue.folders.length > 0)
        work(&queue, FILES_FOR_THREADS);
    if (queue.folders.length > 0)
        work_together(&queue);
    queue.result.was_cut |= queue.folders.length > 0;
    g_queue_clear_full(&queue.folders, g_free);
    if (cache != NULL)
        scan_cache_add(cache, clean);
    return queue.result;
}

/* A Jail is the same user, and can open up what that user owns. */
bool
walk_is_closed_to_jail(const WalkFinding *finding)
{
    struct stat status;
    g_autofd int fd = host_open(finding->path, O_PATH);
    if (finding->error == ENAMETOOLONG)
        return false;
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    return (finding->error == EACCES || finding->error == EPERM) && status.st_uid != getuid() &&
           (!S_ISDIR(status.st_mode) || fstatat(fd, ".", &status, 0) < 0);
}
