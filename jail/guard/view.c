#include "jail/guard/view.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/report.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"
#include "jail/sys/path.h"
#include "vault/error.h"

#define ENTER_TRIES 50000
#define ENTER_RETRY_MICROSECONDS 100
#define ALIAS_PROBES 8 /* of a view's names; some have no letter */
#define ADDED_MAX                                                                                  \
    256 /* views, while the Jail runs; a grant takes one more for each that it covers */
#define ALIASED_FORMAT                                                                             \
    "%s is on a filesystem that ignores case, where another spelling gets round a mask or a lock. Move it to a Linux filesystem, or set filesystem.acceptAliasedNames in your own config.yaml"

static View *views; /* with room for more, so that none ever moves */
static unsigned count, capacity;
static GRecMutex lock; /* between looking at a place and mounting there */

static bool
is_aliased(int folder, const char *name)
{
    return conf_get(guard_conf.text, GUARD_CONF_ALIASES) == NULL && host_is_aliased(folder, name);
}

static bool
has_aliased_names(const char *source)
{
    g_autoptr(DIR) entries = host_list(source);
    const struct dirent *entry;
    for (int i = 0; i < ALIAS_PROBES && (entry = host_next(entries)) != NULL; i++)
        if (is_aliased(dirfd(entries), entry->d_name))
            return true;
    return false;
}

/* What the host puts in the place of a view within another is seen through that other one. */
static bool
is_outermost(const View *view)
{
    g_autofree char *parent = g_path_get_dirname(view->source);
    return view->scan_level != SCAN_LEVEL_NONE && views_find(parent) == NULL;
}

/* The one that starts at this @value of @conf. */
static View
read_view(const GString *conf, const char *value)
{
    View view = {value + 1, conf_next(conf, GUARD_CONF_TARGET, value), (ScanLevel)value[0],
                 .inside = -1, .folder = -1};
    host_stat(view.source, &view.first);
    return view;
}

/* Other threads see it once it has its source. */
static View *
append(View view)
{
    const char *source = g_steal_pointer(&view.source);
    views[count] = view;
    g_atomic_pointer_set(&views[count].source, source);
    return &views[count++];
}

void
views_init(void)
{
    const GString *conf = guard_conf.text;
    capacity = ADDED_MAX;
    for (const char *value = NULL; (value = conf_next(conf, GUARD_CONF_VIEW, value)) != NULL;)
        capacity++;
    views = g_new0(View, capacity + 1);
    for (const char *value = NULL; (value = conf_next(conf, GUARD_CONF_VIEW, value)) != NULL;)
        append(read_view(conf, value));

    for (View *view = views; view->source != NULL; view++) {
        view->is_followed = is_outermost(view) && host_follow(view->source);
        if (view->scan_level == SCAN_LEVEL_ALL && has_aliased_names(view->source))
            report_fatal(ALIASED_FORMAT, view->source);
    }
}

const View *
views_all(void)
{
    return views;
}

/* The working directory stays the host's /proc/self/fd, by which descriptors have names. */
bool
views_enter(int namespace)
{
    g_autofd int here = open(".", O_PATH | O_CLOEXEC);

    /* A thread that has been joined may count for a moment longer. */
    for (int tries = 0; !namespace_enter_owner(namespace); tries++) {
        if (errno != EINVAL || tries == ENTER_TRIES)
            return false;
        g_usleep(ENTER_RETRY_MICROSECONDS);
    }
    if (!namespace_enter(namespace, CLONE_NEWNS) || fchdir(here) < 0)
        return false;

    for (View *view = views; view->source != NULL; view++)
        if (view->is_followed)
            view->inside = path_open_real(view->target, O_PATH);
    return true;
}

const View *
views_find(const char *path)
{
    const View *found = NULL;
    for (const View *view = views; view->source != NULL; view++) {
        if (view->scan_level == SCAN_LEVEL_NONE || !path_is_within(path, view->source))
            continue;
        size_t length = strlen(view->source);
        if (found == NULL || length > strlen(found->source) ||
            (length == strlen(found->source) && view->scan_level == SCAN_LEVEL_ALL))
            found = view;
    }
    return found;
}

bool
views_may_write(const char *path)
{
    return trees_hold(guard_conf.writable, path);
}

bool
views_is_swept(const char *path)
{
    const View *view = views_find(path);
    return view != NULL && views_may_write(path) &&
           (view->scan_level == SCAN_LEVEL_ALL || view->scan_level == SCAN_LEVEL_CHANGES ||
            g_strcmp0(view->source, guard_conf.git_directory) == 0);
}

char *
views_name(int fd)
{
    char name[16];
    g_snprintf(name, sizeof name, "%d", fd);
    return g_file_read_link(name, NULL);
}

/* Where the Jail has @view now. The caller owns it. */
static char *
locate(const View *view)
{
    char *moved = view->inside >= 0 ? views_name(view->inside) : NULL;
    return moved != NULL ? moved : g_strdup(view->target);
}

char *
views_trace(int folder, const char *name)
{
    g_autofree char *target = views_name(folder);
    char *path = NULL;
    size_t longest = 0;
    for (const View *view = views; target != NULL && view->source != NULL; view++) {
        g_autofree char *top =
            view->scan_level != SCAN_LEVEL_NONE && view->folder < 0 ? locate(view) : NULL;
        if (top == NULL || !path_is_within(target, top) || strlen(top) < longest)
            continue;
        longest = strlen(top);
        g_free(path);
        path = g_build_filename(view->source, target + longest, name, NULL);
    }
    return path;
}

/* Where @view shows @path, or NULL. The caller owns it. */
static char *
find_target(const View *view, const char *path, MountKind mount_kind)
{
    if (!path_is_within(path, view->source) ||
        (view->is_beneath && g_str_equal(path, view->source)) ||
        (mount_kind == MOUNT_KIND_MASKED && !view->is_beneath &&
         (view->scan_level == SCAN_LEVEL_NONE || view->scan_level == SCAN_LEVEL_CHANGES)))
        return NULL;

    const char *rest = path + strlen(view->source);
    g_autofree char *target = g_build_filename(view->target, rest, NULL);
    for (const View *other = views; mount_kind == MOUNT_KIND_MASKED && other->source != NULL;
         other++)
        if (other->scan_level == SCAN_LEVEL_CHANGES && path_is_within(target, other->target) &&
            strlen(other->target) > strlen(view->target))
            return NULL;

    g_autofree char *top = view->folder >= 0 ? g_strdup(view->name) : locate(view);
    return g_build_filename(top, rest, NULL);
}

int
views_open(const View *view, const char *path, MountKind mount_kind)
{
    g_autofree char *target = find_target(view, path, mount_kind);
    errno = ENOENT;
    return target != NULL ? path_open_below(view->folder >= 0 ? view->folder : AT_FDCWD, target,
                                            O_PATH | O_NOFOLLOW)
                          : -1;
}

static bool
overlaps(const View *view, const char *source)
{
    return !view->is_beneath &&
           (path_is_within(source, view->source) || path_is_within(view->source, source));
}

bool
views_check_new(const char *source, GError **error)
{
    unsigned needed = 1;
    for (const View *view = views; view->source != NULL; view++)
        needed += overlaps(view, source);
    if (count + needed > capacity)
        return fail_with(error, "a running Jail takes %d more mounts. Launch again", ADDED_MAX);
    return !has_aliased_names(source) || fail_with(error, ALIASED_FORMAT, source);
}

static bool
is_deleted(int fd)
{
    g_autofree char *name = views_name(fd);
    struct statx status;
    return host_stat_below(fd, "", &status) &&
           (status.stx_nlink == 0 ||
            (!S_ISDIR(status.stx_mode) && name != NULL && g_str_has_suffix(name, " (deleted)")));
}

const char *
views_find_replaced(const char *path, GError **error)
{
    const View *latest = NULL;
    for (const View *view = views; view->source != NULL; view++)
        if (path_is_within(path, view->source) && is_outermost(view))
            latest = view;
    if (latest == NULL)
        return "";

    struct statx now;
    g_autofd int fd = host_open_own(latest->source, O_PATH);
    if (!host_stat_below(fd, "", &now) || host_is_same_file(&now, &latest->first))
        return "";
    if (!latest->is_followed || is_deleted(latest->inside))
        return latest->source;
    return fail_null(
        error,
        "the running Jail has the former %s, which was moved away. Delete that, or grant the folder above",
        latest->source);
}

bool
views_detach(int fd)
{
    g_autofree char *name = g_strdup_printf("%d", fd);
    return fd >= 0 && mount_detach(name);
}

/* The latest lies on top. */
void
views_drop_former(const char *source)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    for (unsigned i = count; i-- > 0;) {
        struct statx found;
        const View *view = &views[i];
        g_autofd int fd =
            g_str_equal(view->source, source) ? path_open_real(view->target, O_PATH) : -1;
        if (host_stat_below(fd, "", &found) && host_is_same_file(&found, &view->first) &&
            is_deleted(fd))
            views_detach(fd);
    }
}

const View *
views_stage(const GString *conf, int folder, const char *name)
{
    View view = read_view(conf, conf_get(conf, GUARD_CONF_VIEW));
    view.is_followed = is_outermost(&view) && host_follow(view.source);
    host_stat(view.source, &view.first); /* a former one may have been followed until now */
    view.folder = folder;
    view.name = name;
    return append(view);
}

/* A working directory or an open folder still leads to what is covered. */
static void
keep_beneath(const View *view, const View *over)
{
    const View *inner = path_is_within(view->source, over->source) ? view : over;
    int folder = views_open(view, inner->source, MOUNT_KIND_PINNED);
    if (folder >= 0)
        append((View){inner->source, inner->target, SCAN_LEVEL_NONE, false, -1, folder, ".", true});
}

bool
views_reveal(const View *staged, int tree, int point)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    View *revealed = &views[staged - views];
    for (const View *view = views; view < staged; view++)
        if (overlaps(view, staged->source))
            keep_beneath(view, staged);
    if (!mount_attach(tree, point, ""))
        return false;
    revealed->inside = fcntl(tree, F_DUPFD_CLOEXEC, 0);
    g_atomic_int_set(&revealed->folder, -1);
    return true;
}

static bool
is_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

/* Another file in its place is a cover, or inotify is about to report it. */
bool
views_each_point(const char *path, MountKind mount_kind, bool (*act)(const MountPoint *, void *),
                 void *data)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    struct statx wanted, found;
    g_autofd int folder = host_open_parent(path);
    if (!host_stat(path, &wanted))
        return is_gone() || errno == EACCES;

    for (const View *view = views; view->source != NULL; view++) {
        g_autofd int fd = views_open(view, path, mount_kind);
        if (!host_stat_below(fd, "", &found) && !is_gone() && errno != EACCES)
            return false;
        if (fd < 0 || !host_is_same_file(&found, &wanted))
            continue;

        if (!g_str_equal(path, view->source) && is_aliased(folder, basename(path)))
            report_fatal(ALIASED_FORMAT, path);
        MountPoint point = {view, path, fd, found, found.stx_attributes & STATX_ATTR_MOUNT_ROOT};
        if (!act(&point, data) && !is_gone())
            return false;
    }
    return true;
}
