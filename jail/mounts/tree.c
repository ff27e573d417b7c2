#include "jail/mounts/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/mounts/loader.h"
#include "jail/policy/plan.h"
#include "jail/sys/error.h"
#include "jail/sys/mount.h"

#define DRAFT_PATH "/.slop/draft" /* a file that is about to be mounted */
#define COPY_CHUNK_SIZE (1 << 20)

struct Tree {
    const GPtrArray *plan;
    int fds[]; /* for each Step: a mount that is attached nowhere, a file to copy, or -1 */
};

static bool
refuse(const GPtrArray *plan, const Step *step, GError **error)
{
    const char *advice = "";
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *cache = plan->pdata[i];
        if (cache->is_cache && path_is_within(step->target, cache->target))
            advice = "; to empty the Jail's caches, run: slop gc --yes";
    }
    g_set_error(error, JAIL_ERROR, 0, "cannot put %s in the Jail: %s%s", step->target,
                errno == ELOOP ? "it was replaced by a link" : strerror(errno), advice);
    return false;
}

/* The host's file @fd, with all that is mounted below it. Takes @fd. */
static int
clone_mount(int fd, uint64_t attributes)
{
    g_autofd int source = fd;
    struct mount_attr how = {.attr_set = attributes};
    return source >= 0 ? mount_clone_as(source, MOUNT_RECURSIVE, how) : -1;
}

/* Its owner could change its mode on the host. On a read-only mount it can still be written to. */
static int
clone_device(int fd)
{
    struct stat status;
    bool is_anothers = fd >= 0 && fstat(fd, &status) == 0 && status.st_uid != getuid();
    return clone_mount(fd, MOUNT_ATTR_NOSUID | (is_anothers ? 0 : MOUNT_ATTR_RDONLY));
}

static int
open_source(const Step *step)
{
    return step->pinned ? path_open_real(step->source, O_PATH)
                        : open(step->source, O_PATH | O_CLOEXEC);
}

static bool
gather(const Step *step, int *fd)
{
    switch (step->kind) {
    case STEP_READ:
        return (*fd = clone_mount(open_source(step), MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY)) >= 0;
    case STEP_WRITE:
        return (*fd = clone_mount(open_source(step), MOUNT_NO_PRIVILEGES)) >= 0;
    case STEP_DEVICE:
        return (*fd = clone_device(open_source(step))) >= 0;
    case STEP_EMPTY:
        *fd = mount_new_tmpfs(g_str_has_suffix(step->target, "/tmp") ? "1777" : "755",
                              MOUNT_NO_PRIVILEGES);
        return *fd >= 0;
    case STEP_COVER:
        return (*fd = mount_new_tmpfs("0", MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY)) >= 0;
    case STEP_TERMINALS:
        *fd = mount_new("devpts", (const char *[]){"mode", "620", "ptmxmode", "666", NULL},
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
        return *fd >= 0;
    case STEP_COPY:
        return (*fd = open(step->source, O_RDONLY | O_CLOEXEC)) >= 0;
    case STEP_LOADER:
        return (*fd = loader_copy(step->source)) >= 0;
    default:
        return true;
    }
}

Tree *
tree_gather(const GPtrArray *plan, const char *etc, GError **error)
{
    g_autofree Tree *tree = g_malloc(sizeof(Tree) + plan->len * sizeof(int));
    tree->plan = plan;
    for (unsigned i = 0; i < plan->len; i++) {
        Step step = *(const Step *)plan->pdata[i];
        g_autofree char *copy = step.is_etc ? g_strconcat(etc, step.target, NULL) : NULL;
        step.source = step.is_etc ? copy : step.source;
        tree->fds[i] = -1;
        if (!step.is_base && !gather(&step, &tree->fds[i])) {
            refuse(plan, &step, error);
            return NULL;
        }
    }
    return g_steal_pointer(&tree);
}

static int make_and_open(const char *path, mode_t type);

static int
open_parent(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    int fd = path_open_real(parent, O_PATH);
    return fd >= 0 || errno != ENOENT ? fd : make_and_open(parent, S_IFDIR);
}

static const char *
last_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* It may be there already. */
static int
make_and_open(const char *path, mode_t type)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return -1;
    int made = type == S_IFDIR ? mkdirat(parent, last_name(path), 0755)
                               : mknodat(parent, last_name(path), S_IFREG | 0444, 0);
    return made == 0 || errno == EEXIST ? path_open_below(parent, last_name(path), O_PATH) : -1;
}

static bool
attach(int mount, const char *target)
{
    struct stat status;
    if (mount < 0 || fstat(mount, &status) < 0)
        return false;

    g_autofd int point = make_and_open(target, status.st_mode & S_IFMT);
    return mount_attach(mount, point, "");
}

/* With the content of @source, or else with @text. */
static bool
write_file(const char *path, mode_t mode, int source, const char *text)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return false;
    g_autofd int file = openat(parent, last_name(path),
                               O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    if (file < 0)
        return false;
    if (source < 0)
        return write(file, text, strlen(text)) == (ssize_t)strlen(text);

    ssize_t count;
    while ((count = sendfile(file, source, NULL, COPY_CHUNK_SIZE)) > 0) {
    }
    return count == 0;
}

static bool
mount_file(const char *target, mode_t mode, int source, const char *text)
{
    if (!write_file(DRAFT_PATH, mode, source, text))
        return false;

    g_autofd int mount =
        clone_mount(path_open_real(DRAFT_PATH, O_PATH), MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY);
    return attach(mount, target) && unlink(DRAFT_PATH) == 0;
}

/* In a cache, an earlier launch may have made it, or another may be making it now. */
static bool
make_link(const char *path, const char *text)
{
    g_autofd int parent = open_parent(path);
    if (parent < 0)
        return false;
    char old[PATH_MAX] = "";
    if (readlinkat(parent, last_name(path), old, sizeof old - 1) > 0 && !g_str_equal(old, text))
        unlinkat(parent, last_name(path), 0);
    return symlinkat(text, parent, last_name(path)) == 0 || errno == EEXIST;
}

static bool
plant(const Step *step, int fd)
{
    switch (step->kind) {
    case STEP_TEXT:
    case STEP_COPY:
        return write_file(step->target, plan_mode_of(step), fd, step->source);
    case STEP_OVERLAY:
    case STEP_LOADER:
        return mount_file(step->target, plan_mode_of(step), fd, step->source);
    case STEP_MASK:
        return mount_file(step->target, 0, -1, "");
    case STEP_LINK:
        return make_link(step->target, step->source);
    case STEP_FOLDER:
        return mkdir(step->target, 0755) == 0;
    default:
        return attach(fd, step->target);
    }
}

bool
tree_plant(const Tree *tree, GError **error)
{
    umask(0);
    for (unsigned i = 0; i < tree->plan->len; i++) {
        const Step *step = tree->plan->pdata[i];
        if (!step->is_base && !step->is_in_etc && !plant(step, tree->fds[i]))
            return refuse(tree->plan, step, error);
    }

    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (!mount_change(AT_FDCWD, "/", MOUNT_ALONE, read_only)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot make the Jail's root read-only: %m");
        return false;
    }
    return true;
}
