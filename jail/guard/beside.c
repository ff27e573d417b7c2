#include "jail/guard/beside.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define KEPT_BYTES_MAX (256 << 20) /* a file counts as a page at least */
#define PAGE_BYTES 4096
#define DEPTH_MAX 64

typedef struct {
    char *path;
    struct statx status;
    bool is_shared; /* programs keep their own files there */
} Ancestor;

typedef struct {
    const char *top;
    int exchange;
    const char *folder; /* its name there */
    gint64 room;
    bool is_whole;
} Keeping;

static GArray *ancestors;
static GPtrArray *tops;      /* the folders whose new files are kept */
static GHashTable *at_start; /* the visible paths in those */

/* Calls @visit for what @path has on its own mount, and goes into the folders that it says to. */
static void
walk(const char *path, int depth, bool (*visit)(const char *, int, const struct statx *, void *),
     void *data)
{
    g_autofd int fd = path_open_real(path, O_PATH | O_DIRECTORY);
    g_autoptr(DIR) entries = fd >= 0 ? host_list_below(fd, "") : NULL;
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        struct statx status;
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if ((depth > 0 || entry->d_name[0] != '.') && host_stat_below(fd, entry->d_name, &status) &&
            !(status.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
            visit(below, depth, &status, data) && S_ISDIR(status.stx_mode))
            walk(below, depth + 1, visit, data);
    }
}

static bool
note_at_start(const char *path, int depth, const struct statx *status, void *unused)
{
    return g_hash_table_add(at_start, g_strdup(path));
}

static bool
is_shared(const char *path)
{
    static const char *const common[] = {"/", "/tmp", "/var/tmp", "/dev/shm", "/run", NULL};
    return g_strv_contains(common, path) || g_str_equal(path, guard_conf.home) ||
           (path_is_within(path, guard_conf.home) &&
            g_str_has_prefix(path + strlen(guard_conf.home), "/."));
}

static void
add_top(const char *path)
{
    if (guard_conf.exchange == NULL || g_str_equal(path, "/") || views_find(path) != NULL ||
        views_may_write(path))
        return;
    g_ptr_array_add(tops, (char *)path);
    walk(path, 0, note_at_start, NULL);
}

void
beside_start(void)
{
    ancestors = g_array_new(FALSE, FALSE, sizeof(Ancestor));
    tops = g_ptr_array_new();
    at_start = g_hash_table_new(g_str_hash, g_str_equal);
    add_top(guard_conf.home);

    for (const char *path = guard_conf.project; g_strcmp0(path, "/") > 0;) {
        Ancestor folder = {g_path_get_dirname(path)};
        path = folder.path;
        folder.is_shared = is_shared(path);
        if (!views_may_write(path))
            statx(AT_FDCWD, path, 0, STATX_INO, &folder.status);
        if (ancestors->len == 0 && folder.is_shared && !path_is_within(path, guard_conf.home))
            add_top(path);
        g_array_append_val(ancestors, folder);
    }
}

static const Ancestor *
find_ancestor(const CallTarget *target)
{
    struct statx status;
    host_stat_below(target->folder, "", &status);
    for (unsigned i = 0; status.stx_ino != 0 && i < ancestors->len; i++)
        if (host_is_same_file(&status, &g_array_index(ancestors, Ancestor, i).status))
            return &g_array_index(ancestors, Ancestor, i);
    return NULL;
}

static CallResult
refuse(const Ancestor *folder, const char *name)
{
    static bool is_reported;
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    if (!is_reported)
        report_warning(
            "the agent could not make %.300s, which is beside the project. To let it write in a folder, make that, and run `slop grant --rw FOLDER`, or launch with --rw FOLDER.",
            path);
    is_reported = true;
    return call_with_message(
        call_failed(EROFS),
        "BLOCKED: %.300s is beside the project, where nothing would be kept. Use $SLOP_EXCHANGE_DIR, or .git/" GUARD_WORKTREES
        "/ for a worktree; or ask the user to make a folder, and to run: slop grant --rw FOLDER",
        path);
}

/* Only a worktree or a submodule has such a file. */
static CallResult
explain_lost_checkout(const JailCall *call)
{
    bool is_checkout = call->kind == CALL_OPEN && g_str_equal(call->target.name, ".git");
    g_autofree char *path = is_checkout ? views_name(call->target.folder) : NULL;
    g_autofree char *on_host = path != NULL ? views_trace(call->target.folder, "") : NULL;
    if (path == NULL || on_host != NULL || views_may_write(path))
        return CALL_GOES_ON;
    return call_with_message(
        CALL_GOES_ON,
        "%.300s is gone when the launch ends, with all that is not committed. A worktree lasts in .git/" GUARD_WORKTREES
        "/.",
        path);
}

CallResult
beside_judge(const JailCall *call)
{
    const CallTarget *target = &call->target;
    if (call->kind != CALL_MKDIR && call->kind != CALL_SYMLINK && call->kind != CALL_RENAME &&
        (call->kind != CALL_OPEN || !(call->flags & O_CREAT)))
        return CALL_GOES_ON;

    struct statx status;
    const Ancestor *folder = find_ancestor(target);
    if (folder != NULL && (!folder->is_shared || target->goes_up) &&
        !host_stat_below(target->folder, target->name, &status))
        return refuse(folder, target->name);
    return explain_lost_checkout(call);
}

/* Another Jail may be writing in the @exchange, so no link is followed on the way @to the copy. */
static bool
copy(const char *path, int exchange, const char *to, const struct statx *status)
{
    g_autofree char *parent = g_path_get_dirname(to);
    g_autofd int folder =
        host_make_folders(exchange, S_ISDIR(status->stx_mode) ? to : parent, 0700);
    g_autofree char *link = S_ISLNK(status->stx_mode) ? g_file_read_link(path, NULL) : NULL;
    if (folder < 0 || !S_ISREG(status->stx_mode))
        return folder >= 0 && (link == NULL || symlinkat(link, folder, basename(to)) == 0);

    g_autofd int fd = path_open_real(path, O_RDONLY | O_NONBLOCK);
    g_autoptr(GString) text = host_read_fd(fd, KEPT_BYTES_MAX);
    return text != NULL && host_put(folder, basename(to), text, status);
}

static bool
keep(const char *path, int depth, const struct statx *status, void *data)
{
    Keeping *keeping = data;
    if (g_hash_table_contains(at_start, path))
        return true;

    gint64 size = (gint64)MAX(status->stx_size, PAGE_BYTES);
    g_autofree char *to = g_build_filename(keeping->folder, path + strlen(keeping->top), NULL);
    bool is_kept =
        size <= keeping->room && depth < DEPTH_MAX && copy(path, keeping->exchange, to, status);
    keeping->room -= is_kept ? size : 0;
    keeping->is_whole &= is_kept;
    return is_kept;
}

static bool
find_file(const char *path, int depth, const struct statx *status, void *data)
{
    char **first = data;
    if (*first == NULL && (S_ISREG(status->stx_mode) || depth == DEPTH_MAX) &&
        !g_hash_table_contains(at_start, path))
        *first = g_strdup(path);
    return *first == NULL;
}

static void
keep_all(const char *top)
{
    g_autofree char *first = NULL;
    walk(top, 0, find_file, &first);
    if (first == NULL)
        return;

    bool is_home = top == guard_conf.home;
    g_autofd int exchange = host_open(guard_conf.exchange, O_PATH | O_DIRECTORY);
    g_autofree char *folder =
        g_strdup_printf("%s-%08x", is_home ? "home" : "beside", g_random_int());
    Keeping keeping = {top, exchange, folder, KEPT_BYTES_MAX, true};
    walk(top, 0, keep, &keeping);
    report_warning(
        "the agent left files in its %s, which is not yours and does not last, such as %.300s. %s in %s/%s. To let it write in a folder of yours, run `slop grant --rw FOLDER` while it runs, or launch with --rw FOLDER.",
        is_home ? "home" : top, first,
        keeping.is_whole ? "They are kept" : "Only some of them could be kept,",
        guard_conf.exchange, folder);
}

void
beside_finish(void)
{
    for (unsigned i = 0; i < tops->len; i++)
        keep_all(tops->pdata[i]);
}
