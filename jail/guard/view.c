#include "jail/guard/view.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "jail/fs/path.h"
#include "jail/gate/brief.h"
#include "jail/guard/host.h"

#define ENTER_TRIES 50000
#define ENTER_RETRY_MICROSECONDS 100

static View *views;

const View *
views_init(const GString *orders)
{
    GArray *all = g_array_new(TRUE, TRUE, sizeof(View));
    for (const char *value = NULL; (value = brief_next(orders, ORDER_VIEW, value)) != NULL;)
        g_array_append_vals(
            all, &(View){value + 1, brief_next(orders, ORDER_TARGET, value), (Sight)value[0]}, 1);
    views = (View *)(void *)g_array_free(all, FALSE);
    return views;
}

/* The working directory stays the host's /proc/self/fd, by which descriptors have names. */
bool
views_enter(int namespace)
{
    g_autofd int here = open(".", O_PATH | O_CLOEXEC);
    g_autofd int owner = ioctl(namespace, NS_GET_USERNS);

    /* A thread that has been joined may count for a moment longer. */
    for (int tries = 0; setns(owner, CLONE_NEWUSER) < 0; tries++) {
        if (errno != EINVAL || tries == ENTER_TRIES)
            return false;
        g_usleep(ENTER_RETRY_MICROSECONDS);
    }
    return setns(namespace, CLONE_NEWNS) == 0 && fchdir(here) == 0;
}

const View *
views_find(const char *path)
{
    const View *found = NULL;
    for (const View *view = views; view->source != NULL; view++) {
        if (view->sight == SIGHT_NONE || !path_is_within(path, view->source))
            continue;
        size_t length = strlen(view->source);
        if (found == NULL || length > strlen(found->source) ||
            (length == strlen(found->source) && view->sight == SIGHT_ALL))
            found = view;
    }
    return found;
}

/* Where @view shows @path, or NULL. The caller owns it. */
static char *
find_target(const View *view, const char *path, Guise guise)
{
    if (!path_is_within(path, view->source) ||
        (guise == GUISE_MASKED && (view->sight == SIGHT_NONE || view->sight == SIGHT_CHANGES)))
        return NULL;

    g_autofree char *target = g_build_filename(view->target, path + strlen(view->source), NULL);
    for (const View *other = views; guise == GUISE_MASKED && other->source != NULL; other++)
        if (other->sight == SIGHT_CHANGES && path_is_within(target, other->target) &&
            strlen(other->target) > strlen(view->target))
            return NULL;
    return g_steal_pointer(&target);
}

static bool
is_same_file(const struct statx *one, const struct statx *other)
{
    return one->stx_ino == other->stx_ino && one->stx_dev_major == other->stx_dev_major &&
           one->stx_dev_minor == other->stx_dev_minor;
}

/* Not an empty one, whose tracked files git would take for deleted. */
static int
closed_folder_new(void)
{
    g_autofd int filesystem = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (filesystem < 0 || fsconfig(filesystem, FSCONFIG_SET_STRING, "mode", "0", 0) < 0 ||
        fsconfig(filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(filesystem, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static bool
mount_on(int target, const struct statx *status, Guise guise)
{
    bool is_itself = guise == GUISE_PINNED || guise == GUISE_LOCKED;
    unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
    g_autofd int tree = is_itself ? open_tree(target, "", flags | AT_EMPTY_PATH | AT_RECURSIVE)
                        : S_ISDIR(status->stx_mode) ? closed_folder_new()
                                                    : open_tree(AT_FDCWD, GUARD_EMPTY_FILE, flags);
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    return tree >= 0 &&
           (guise != GUISE_LOCKED || mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE,
                                                   &read_only, sizeof read_only) == 0) &&
           move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static bool
is_gone(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
}

static bool
apply_at(const char *target, const struct statx *wanted, Guise guise)
{
    struct statx found;
    g_autofd int fd = path_open_real(target, O_PATH | O_NOFOLLOW);
    if (fd < 0)
        return is_gone() || errno == EACCES;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &found) < 0)
        return false;

    /* Another file there is a cover, or the news of it is on its way. */
    bool is_mounted = found.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    if (!is_same_file(&found, wanted) ||
        (is_mounted && (guise == GUISE_PINNED || guise == GUISE_LOCKED)))
        return true;
    return mount_on(fd, &found, guise) || is_gone();
}

bool
views_apply(const char *path, Guise guise)
{
    struct statx wanted;
    if (!host_stat(path, &wanted))
        return is_gone() || errno == EACCES;

    for (const View *view = views; view->source != NULL; view++) {
        g_autofree char *target = find_target(view, path, guise);
        if (target != NULL && !apply_at(target, &wanted, guise))
            return false;
    }
    return true;
}

void
views_unmask(const char *path)
{
    struct statx empty, found;
    if (statx(AT_FDCWD, GUARD_EMPTY_FILE, 0, STATX_INO, &empty) < 0)
        return;

    for (const View *view = views; view->source != NULL; view++) {
        g_autofree char *target = find_target(view, path, GUISE_MASKED);
        g_autofd int fd = target != NULL ? path_open_real(target, O_PATH) : -1;
        g_autofree char *name = g_strdup_printf("%d", fd);
        if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_INO, &found) == 0 &&
            is_same_file(&found, &empty))
            umount2(name, MNT_DETACH);
    }
}
