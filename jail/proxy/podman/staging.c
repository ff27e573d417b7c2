#include "jail/proxy/podman/staging.h"

#include <errno.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jail/policy/network.h"
#include "jail/policy/pasta.h"
#include "jail/sys/conf.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"
#include "jail/sys/path.h"
#include "jail/sys/seccomp/seccomp.h"
#include "vault/error.h"

#define PIN_TRIES 5
#define OWN_NETWORK "../ns/net"

/* Processes, devices, and slop's own: this filter's socket, the ssh agent's and the login. */
static const char *const kept_back[] = {"/proc", "/dev", "/sys", "/.slop", "/run/slop"};

typedef struct {
    const char *path; /* as the Jail spelled it */
    bool is_writable;
} StagedSource;

typedef struct {
    const char *path;
    int tree;
} StagedTree;

typedef struct {
    gint64 settled_at;
    unsigned number; /* 0 if it is free */
    bool has_sources;
    bool has_started;
} StagedSlot;

static struct {
    const char *path;
    int jail;
    int podman;
    int changes; /* to the Jail's mounts */
} staging;

static StagedSlot slots[CONTAINERS_MAX];
static unsigned last_number;

bool
staging_fail(GError **error, const char *what)
{
    return fail_with(error, "the Podman filter cannot %s: %m", what);
}

/* From here on, all runs in the Jail's mount namespace. */

/* Its result reports each change to the Jail's mounts. */
static bool
share_mounts(const void *unused, int *result, GError **error)
{
    struct mount_attr shared = {.propagation = MS_SHARED};
    return (mount_change(AT_FDCWD, "/", MOUNT_RECURSIVE, shared) &&
            (*result = open("../mountinfo", O_RDONLY | O_CLOEXEC)) >= 0) ||
           staging_fail(error, "share the Jail's mounts");
}

/* As a slave: were it a peer, taking it down would take the Jail's masks with it. */
static int
copy_tree(int fd, bool is_writable)
{
    struct mount_attr how = {
        .attr_set = MOUNT_NO_PRIVILEGES | (is_writable ? 0 : MOUNT_ATTR_RDONLY),
        .propagation = MS_SLAVE,
    };
    return mount_clone_as(fd, MOUNT_RECURSIVE, how);
}

static bool
is_kept_back(int fd)
{
    char real[PATH_MAX] = "";
    g_autofree char *name = g_strdup_printf("%d", fd);
    if (readlink(name, real, sizeof real - 1) < 0)
        return true;

    for (size_t i = 0; i < G_N_ELEMENTS(kept_back); i++)
        if (path_is_within(real, kept_back[i]) || path_is_within(kept_back[i], real))
            return true;
    return false;
}

/* A container could not open it either. This is only so that the agent is told. */
static bool
is_mask(const struct statx *status)
{
    return (status->stx_attributes & STATX_ATTR_MOUNT_ROOT) && !(status->stx_mode & DEFFILEMODE);
}

/* Why @fd cannot be mounted, or NULL. */
static const char *
find_objection(int fd, bool is_writable)
{
    struct statx status;
    struct statvfs mount;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status) < 0 ||
        fstatvfs(fd, &mount) < 0)
        return "the Jail sees no such file";
    if (is_kept_back(fd))
        return "it has the Jail's processes, its devices or slop's own files";
    if (!S_ISDIR(status.stx_mode) && !S_ISREG(status.stx_mode))
        return "it is neither a folder nor a plain file";
    if (is_mask(&status))
        return "it is masked";
    if (is_writable && (mount.f_flag & ST_RDONLY))
        return "it is read-only in the Jail; add :ro";
    return NULL;
}

/* Refuses what the Jail may not see, write, or hand on. */
static bool
copy_source(const void *data, int *result, GError **error)
{
    const StagedSource *source = data;
    g_autofd int fd = -1;
    const char *objection = "give its full path, as in $PWD";
    if (g_path_is_absolute(source->path)) {
        fd = path_open_resolving(AT_FDCWD, source->path, O_PATH, RESOLVE_NO_MAGICLINKS);
        objection = find_objection(fd, source->is_writable);
    }
    if (objection == NULL && (*result = copy_tree(fd, source->is_writable)) < 0)
        objection = g_strerror(errno);
    return objection == NULL ||
           fail_with(error, "a container cannot mount %.150s: %s", source->path, objection);
}

static bool
copy_all(const void *unused, int *result, GError **error)
{
    g_autofd int root = open("/", O_PATH | O_CLOEXEC);
    return (*result = copy_tree(root, false)) >= 0 || staging_fail(error, "copy the Jail's mounts");
}

/* From here on, in Podman's. */

static bool
lay_out(const void *path, int *result, GError **error)
{
    return (mount_private_tmpfs(path, 0) && chdir(path) == 0 &&
            mkdir(STAGING_PINNED_MOUNTS, 0755) == 0 &&
            g_file_set_contents(STAGING_PROFILE, seccomp_jail_profile, -1, NULL)) ||
           staging_fail(error, "mount its folder for Podman");
}

static bool
make_slot(const void *path, int *result, GError **error)
{
    return (mkdir(path, 0755) == 0 && mount_private_tmpfs(path, 0)) ||
           staging_fail(error, "make room for a container's mounts");
}

static bool
attach(const void *data, int *result, GError **error)
{
    const StagedTree *pin = data;
    struct stat status;
    return (fstat(pin->tree, &status) == 0 &&
            (S_ISDIR(status.st_mode) ? mkdir(pin->path, 0) : mknod(pin->path, S_IFREG, 0)) == 0 &&
            mount_attach(pin->tree, AT_FDCWD, pin->path)) ||
           staging_fail(error, "hand a mount to Podman");
}

static bool
cover(const void *path, int *result, GError **error)
{
    return mount_private_tmpfs(path, MS_RDONLY) || staging_fail(error, "cover the Jail's mounts");
}

static bool
detach(const void *path, int *result, GError **error)
{
    while (mount_detach(path)) {
    }
    return remove(path) == 0 || staging_fail(error, "take a mount from Podman");
}

static bool
make_network(const void *path, int *result, GError **error)
{
    return (namespace_new_network() && mknod(path, S_IFREG | 0444, 0) == 0 &&
            mount_bind(AT_FDCWD, OWN_NETWORK, AT_FDCWD, path) &&
            (*result = open(OWN_NETWORK, O_RDONLY | O_CLOEXEC)) >= 0) ||
           staging_fail(error, "make a network namespace");
}

static bool
guard_device(const void *namespace, int *result, GError **error)
{
    return (namespace_enter(*(const int *)namespace, CLONE_NEWNET) &&
            network_guard_device(PASTA_DEVICE)) ||
           staging_fail(error, "set up the containers' routes");
}

/* The rest runs on the host. */

/* A copy on its way between the namespaces would miss a new mask. */
static bool
pin(const char *path, NamespaceWork *copy, const StagedSource *source, GError **error)
{
    for (int tries = 0; tries < PIN_TRIES; tries++) {
        g_autofd int tree = -1;
        mount_table_has_changed(staging.changes);
        if (!namespace_call(staging.jail, copy, source, &tree, error) ||
            !namespace_call(staging.podman, attach, &(StagedTree){path, tree}, NULL, error))
            return false;
        if (!mount_table_has_changed(staging.changes))
            return true;
        if (!namespace_call(staging.podman, detach, path, NULL, error))
            return false;
    }
    return fail_with(error, "the Jail's masks keep changing; try again");
}

int
staging_take_over(const char *path)
{
    g_autofd int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? g_steal_fd(&fd) : -1;
}

/* It gets its name only once it is locked, or another launch could take it for a dead one's. The
 * lock lasts as long as this process. */
static bool
make_folder(const char *path, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    return (mkdir(draft, 0700) == 0 && staging_take_over(draft) >= 0 && rename(draft, path) == 0) ||
           staging_fail(error, "make its folder");
}

bool
staging_init(const char *path, int jail, int podman, GError **error)
{
    staging.path = path;
    staging.jail = jail;
    staging.podman = podman;
    g_autofree char *pinned_mounts = g_build_filename(path, STAGING_PINNED_MOUNTS, "jail", NULL);
    return make_folder(path, error) && namespace_call(podman, lay_out, path, NULL, error) &&
           namespace_call(jail, share_mounts, NULL, &staging.changes, error) &&
           pin(pinned_mounts, copy_all, NULL, error) &&
           namespace_call(podman, cover, pinned_mounts, NULL, error);
}

int
staging_add_network(const char *pasta, GError **error)
{
    g_autofree char *path = g_build_filename(staging.path, STAGING_NETWORK, NULL);
    g_autofd int namespace = -1;
    if (!namespace_call(staging.podman, make_network, path, &namespace, error))
        return -1;

    g_autofd int words = pasta_start(pasta, namespace);
    if (words < 0)
        return fail_negative(error, "pasta did not start for the containers");
    return namespace_call(staging.podman, guard_device, &namespace, NULL, error)
               ? g_steal_fd(&words)
               : -1;
}

/* A container that runs keeps its mounts, but cannot start again. */
static void
remove_slot(unsigned number)
{
    g_autofree char *slot = g_strdup_printf("%s/%u", staging.path, number);
    namespace_call(staging.podman, detach, slot, NULL, NULL);
}

static bool
add_slot(unsigned number, const GString *request, GError **error)
{
    g_autofree char *slot = g_strdup_printf("%s/%u", staging.path, number);
    if (!namespace_call(staging.podman, make_slot, slot, NULL, error))
        return false;

    unsigned count = 0;
    for (const char *text = NULL; (text = conf_next(request, SLOT_SOURCE, text)) != NULL;) {
        g_autofree char *path = g_strdup_printf("%s/%u", slot, count++);
        StagedSource source = {text + (*text != '\0'), *text == SLOT_WRITE};
        if (!pin(path, copy_source, &source, error)) {
            remove_slot(number);
            return false;
        }
    }
    return true;
}

static bool
is_in_use(const GString *request, unsigned number)
{
    for (const char *used = NULL; (used = conf_next(request, SLOT_IN_USE, used)) != NULL;)
        if (conf_to_number(used) == number)
            return true;
    return false;
}

/* Frees what it can, and returns a free one, or NULL. */
static StagedSlot *
make_room(const GString *request, gint64 since)
{
    StagedSlot *found = NULL;
    for (StagedSlot *slot = slots; slot < slots + CONTAINERS_MAX; slot++) {
        if (slot->number != 0 && slot->settled_at < since && !is_in_use(request, slot->number)) {
            remove_slot(slot->number);
            slot->number = 0;
        }
        if (slot->number == 0)
            found = slot;
    }
    return found;
}

unsigned
staging_take_slot(const GString *request, gint64 since, GError **error)
{
    unsigned sources = 0;
    for (const char *text = NULL; (text = conf_next(request, SLOT_SOURCE, text)) != NULL;)
        sources++;

    StagedSlot *slot = make_room(request, since);
    if (slot == NULL || sources > MOUNTS_MAX) {
        fail_with(error, "a launch has at most %d containers, with %d mounts each; remove some",
                  CONTAINERS_MAX, MOUNTS_MAX);
        return 0;
    }
    if (!add_slot(++last_number, request, error))
        return 0;

    *slot = (StagedSlot){G_MAXINT64, last_number, sources > 0};
    return slot->number;
}

void
staging_settle_slot(unsigned number)
{
    for (StagedSlot *slot = slots; slot < slots + CONTAINERS_MAX; slot++)
        if (slot->number == number)
            slot->settled_at = g_get_monotonic_time();
}

bool
staging_may_start(unsigned number)
{
    for (StagedSlot *slot = slots; number != 0 && slot < slots + CONTAINERS_MAX; slot++) {
        if (slot->number == number && !(slot->has_sources && slot->has_started)) {
            slot->has_started = true;
            return true;
        }
    }
    return false;
}
