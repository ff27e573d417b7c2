#include "jail/guard/view.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jail/guard/report.h"
#include "jail/policy/plan.h"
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

static const struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
static const struct mount_attr read_write = {.attr_clr = MOUNT_ATTR_RDONLY};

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

const View *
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

static int
open_target(const View *view, const char *path, MountKind mount_kind)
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

static bool
detach(int fd)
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
            detach(fd);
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
    int folder = open_target(view, inner->source, MOUNT_KIND_PINNED);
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

/* One place where the Jail has a file of the host's. */
typedef struct {
    const View *view;
    const char *path;
    int fd;
    struct statx status;
    bool is_mounted;
} MountPoint;

/* Another file in its place is a cover, or inotify is about to report it. */
static bool
for_each_point(const char *path, MountKind mount_kind, bool (*act)(const MountPoint *, void *),
               void *data)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&lock);
    struct statx wanted, found;
    g_autofd int folder = host_open_parent(path);
    if (!host_stat(path, &wanted))
        return is_gone() || errno == EACCES;

    for (const View *view = views; view->source != NULL; view++) {
        g_autofd int fd = open_target(view, path, mount_kind);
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

static bool
is_writable(int fd)
{
    struct statvfs mount;
    return fd >= 0 && fstatvfs(fd, &mount) == 0 && !(mount.f_flag & ST_RDONLY);
}

/* A copy of the tree at @fd, with its top mount changed by @how. */
static int
copy_tree(int fd, struct mount_attr how)
{
    g_autofd int tree = mount_clone(fd, "", MOUNT_RECURSIVE);
    return tree >= 0 && mount_change(tree, "", MOUNT_ALONE, how) ? g_steal_fd(&tree) : -1;
}

/* Takes the @detached mount, which may be -1. */
static bool
attach(int detached, int target)
{
    g_autofd int tree = detached;
    return mount_attach(tree, target, "");
}

static bool
pin(const MountPoint *point, void *unused)
{
    return point->is_mounted || attach(mount_clone(point->fd, "", MOUNT_RECURSIVE), point->fd);
}

static bool
make_read_only(const MountPoint *point, void *unused)
{
    return (point->is_mounted && !is_writable(point->fd)) ||
           attach(mount_clone_as(point->fd, MOUNT_RECURSIVE, read_only), point->fd);
}

/* A folder gets one that cannot be listed: git would take tracked files for deleted in an empty
 * one. */
static bool
cover(const MountPoint *point, void *file)
{
    return attach(S_ISDIR(point->status.stx_mode) ? mount_new_tmpfs("0", MOUNT_ATTR_RDONLY)
                                                  : mount_clone(AT_FDCWD, file, MOUNT_ALONE),
                  point->fd);
}

bool
views_apply(const char *path, MountKind mount_kind)
{
    return for_each_point(path, mount_kind,
                          mount_kind == MOUNT_KIND_PINNED   ? pin
                          : mount_kind == MOUNT_KIND_LOCKED ? make_read_only
                                                            : cover,
                          GUARD_CLOSED_FILE);
}

typedef struct {
    const char *own;
    const struct statx *status; /* for a file */
    struct mount_attr how;      /* for a folder */
} Replacing;

static bool
replace_file(const MountPoint *point, void *data)
{
    const Replacing *replacing = data;
    return (replacing->status != NULL && !host_is_same_file(&point->status, replacing->status)) ||
           cover(point, (void *)replacing->own);
}

bool
views_replace(const char *path, const struct statx *status, const char *own, MountKind mount_kind)
{
    return for_each_point(path, mount_kind, replace_file, &(Replacing){own, status});
}

static bool
replace_folder(const MountPoint *point, void *data)
{
    Replacing *replacing = data;
    g_autofd int folder = path_open_real(replacing->own, O_PATH | O_DIRECTORY);
    return attach(copy_tree(folder, replacing->how), point->fd);
}

bool
views_replace_folder(const char *path, const char *own, bool is_writable)
{
    Replacing replacing = {own, NULL, {.attr_set = is_writable ? 0 : MOUNT_ATTR_RDONLY}};
    return for_each_point(path, MOUNT_KIND_COVERED, replace_folder, &replacing);
}

typedef struct {
    const char *spared;
    int writable;
} Freezing;

/* What is spared is copied before, and mounted again after. The project may be a worktree that lies
 * in the git directory. */
static bool
freeze(const MountPoint *point, void *data)
{
    Freezing *freezing = data;
    if (!is_writable(point->fd))
        return true;

    G_GNUC_UNUSED g_autofd int made = host_make_folders(point->fd, freezing->spared, 0777);
    g_autofree char *part = g_build_filename(point->path, freezing->spared, NULL);
    const char *const spared[] = {part, guard_conf.project};
    int copies[] = {-1, -1};
    for (size_t i = 0; i < G_N_ELEMENTS(spared); i++) {
        bool is_below =
            path_is_within(spared[i], point->path) && !g_str_equal(spared[i], point->path);
        g_autofd int fd = is_below ? open_target(point->view, spared[i], MOUNT_KIND_PINNED) : -1;
        copies[i] = is_writable(fd) ? mount_clone(fd, "", MOUNT_RECURSIVE) : -1;
    }

    bool is_done = make_read_only(point, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(spared); i++) {
        g_autofd int copy = copies[i];
        g_autofd int fd = copy >= 0 ? open_target(point->view, spared[i], MOUNT_KIND_PINNED) : -1;
        is_done = is_done && (copy < 0 || mount_attach(copy, fd, ""));
    }
    if (is_done && freezing->writable < 0)
        freezing->writable = fcntl(point->fd, F_DUPFD_CLOEXEC, 0);
    return is_done && freezing->writable >= 0;
}

bool
views_freeze(const char *path, const char *spared, int *writable)
{
    Freezing freezing = {spared, -1};
    bool is_done = for_each_point(path, MOUNT_KIND_PINNED, freeze, &freezing);
    *writable = freezing.writable;
    return is_done;
}

int
views_open_writable(const char *target)
{
    g_autofd int fd = path_open_real(target, O_PATH);
    return fd >= 0 ? copy_tree(fd, read_write) : -1;
}

/* The Jail's root is read-only, and unlike its other such mounts is nothing of the host's. */
static bool
lies_in_root(int fd)
{
    struct stat here, root;
    return fstat(fd, &here) == 0 && stat("/", &root) == 0 && here.st_dev == root.st_dev;
}

bool
views_can_make(const char *path)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = path_open_real(above, O_PATH | O_DIRECTORY);
    if (parent < 0)
        return errno == ENOENT && views_can_make(above);
    return lies_in_root(parent) || !host_is_read_only(parent);
}

static int
open_to_write(int folder)
{
    return lies_in_root(folder) ? copy_tree(folder, read_write) : fcntl(folder, F_DUPFD_CLOEXEC, 0);
}

static bool
make_in(int parent, const char *name, unsigned type, const char *text)
{
    g_autofd int folder = open_to_write(parent);
    if (type == S_IFDIR)
        return mkdirat(folder, name, 0755) == 0;
    if (type == S_IFLNK)
        return symlinkat(text, folder, name) == 0;
    g_autofd int file = openat(folder, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    return file >= 0;
}

int
views_make(const char *path, unsigned type, const char *text)
{
    int flags = O_PATH | (type == S_IFLNK ? O_NOFOLLOW : 0);
    int fd = path_open_real(path, flags);
    if (fd >= 0 || errno != ENOENT)
        return fd;

    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = views_make(above, S_IFDIR, NULL);
    return parent >= 0 && make_in(parent, basename(path), type, text)
               ? path_open_below(parent, basename(path), flags)
               : -1;
}

/* The Jail can rearrange its own folders, and so lead the path into a view. */
bool
views_put(const char *path, const char *text)
{
    g_autofree char *above = g_path_get_dirname(path);
    g_autofd int parent = views_make(above, S_IFDIR, NULL);
    if (parent < 0)
        return false;
    g_autofree char *hosts = views_trace(parent, NULL);
    g_autofd int folder = open_to_write(parent);
    g_autoptr(GString) content = g_string_new(text);
    struct statx like = {.stx_mode = plan_mode_of(&(Step){STEP_TEXT, (char *)path, (char *)text}),
                         .stx_mtime.tv_nsec = UTIME_NOW};
    errno = EXDEV;
    return hosts == NULL && host_put(folder, basename(path), content, &like);
}

static bool
thaw(const MountPoint *point, void *open_part)
{
    g_autofd int shown = open_target(point->view, open_part, MOUNT_KIND_PINNED);
    return point->is_mounted || !S_ISDIR(point->status.stx_mode) || !is_writable(shown) ||
           attach(copy_tree(point->fd, read_write), point->fd);
}

bool
views_thaw(const char *path, const char *open_part)
{
    return for_each_point(path, MOUNT_KIND_PINNED, thaw, (void *)open_part);
}

/* The Jail's file or folder @own, if @view has it on @path; or -1. */
static int
open_shown(const View *view, const char *path, const char *own, MountKind mount_kind)
{
    struct statx wanted, found;
    g_autofd int fd = open_target(view, path, mount_kind);
    g_autofd int source = fd >= 0 ? path_open_real(own, O_PATH) : -1;
    return host_stat_below(fd, "", &found) && host_stat_below(source, "", &wanted) &&
                   host_is_same_file(&found, &wanted)
               ? g_steal_fd(&fd)
               : -1;
}

bool
views_shows(const char *path, const char *own, MountKind mount_kind)
{
    for (const View *view = views; view->source != NULL; view++) {
        g_autofd int fd = open_shown(view, path, own, mount_kind);
        if (fd >= 0)
            return true;
    }
    return false;
}

void
views_unmount(const char *path, const char *own, MountKind mount_kind)
{
    for (const View *view = views; view->source != NULL; view++) {
        g_autofd int fd = own != NULL ? open_shown(view, path, own, mount_kind)
                                      : open_target(view, path, mount_kind);
        detach(fd);
    }
}

/* With a folder's mount go those in it, which may be masks. */
bool
views_release(int folder, const char *name)
{
    g_autoptr(DIR) entries = host_list_below(folder, name);
    return entries != NULL && host_next(entries) == NULL && detach(dirfd(entries));
}
