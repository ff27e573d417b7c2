#include "jail/proxy/podman/staging.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/sys/error.h"
#include "jail/sys/seccomp/seccomp.h"

#define PIN_TRIES 5

struct Staging {
    char *path;
    int lock;
    int jail;
    int podman;
    int changes; /* to the Jail's mounts */
};

typedef struct {
    const char *path;
    int tree;
} Pin;

/* From here to the next mark, all runs in Podman's namespace. */

static bool
mount_memory(const char *path, unsigned long flags)
{
    return mount("slop", path, "tmpfs", MS_NOSUID | MS_NODEV | flags, "mode=755") == 0 &&
           mount(NULL, path, NULL, MS_PRIVATE, NULL) == 0;
}

static bool
lay_out(const void *path, int *result, GError **error)
{
    return (mount_memory(path, 0) && chdir(path) == 0 && mkdir(STAGING_PINNED_MOUNTS, 0755) == 0 &&
            g_file_set_contents(STAGING_PROFILE, seccomp_jail_profile, -1, NULL)) ||
           errand_fail(error, "mount its folder for Podman");
}

static bool
make_slot(const void *path, int *result, GError **error)
{
    return (mkdir(path, 0755) == 0 && mount_memory(path, 0)) ||
           errand_fail(error, "make room for a container's mounts");
}

static bool
attach(const void *data, int *result, GError **error)
{
    const Pin *pin = data;
    struct stat status;
    return (fstat(pin->tree, &status) == 0 &&
            (S_ISDIR(status.st_mode) ? mkdir(pin->path, 0) : mknod(pin->path, S_IFREG, 0)) == 0 &&
            move_mount(pin->tree, "", AT_FDCWD, pin->path, MOVE_MOUNT_F_EMPTY_PATH) == 0) ||
           errand_fail(error, "hand a mount to Podman");
}

static bool
cover(const void *path, int *result, GError **error)
{
    return mount_memory(path, MS_RDONLY) || errand_fail(error, "cover the Jail's mounts");
}

static bool
detach(const void *path, int *result, GError **error)
{
    while (umount2(path, MNT_DETACH) == 0) {
    }
    return remove(path) == 0 || errand_fail(error, "take a mount from Podman");
}

/* The rest runs on the host. */

static bool
have_mounts_changed(const Staging *staging)
{
    return poll(&(struct pollfd){.fd = staging->changes, .events = POLLPRI}, 1, 0) != 0;
}

/* A copy on its way between the namespaces would miss a new mask. */
static bool
pin(const Staging *staging, const char *path, Errand *copy, const Source *source, GError **error)
{
    for (int tries = 0; tries < PIN_TRIES; tries++) {
        g_autofd int tree = -1;
        have_mounts_changed(staging);
        if (!errand_run(staging->jail, copy, source, &tree, error) ||
            !errand_run(staging->podman, attach, &(Pin){path, tree}, NULL, error))
            return false;
        if (!have_mounts_changed(staging))
            return true;
        if (!errand_run(staging->podman, detach, path, NULL, error))
            return false;
    }
    g_set_error(error, JAIL_ERROR, 0, "the Jail's masks keep changing; try again");
    return false;
}

int
staging_take_over(const char *path)
{
    g_autofd int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? g_steal_fd(&fd) : -1;
}

/* It gets its name only once it is locked, or another launch could take it for a dead one's. */
static int
make_folder(const char *path, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    g_autofd int lock = mkdir(draft, 0700) == 0 ? staging_take_over(draft) : -1;
    if (lock >= 0 && rename(draft, path) == 0)
        return g_steal_fd(&lock);
    errand_fail(error, "make its folder");
    return -1;
}

Staging *
staging_new(const char *path, int jail, int podman, GError **error)
{
    g_autofree char *pinned_mounts = g_build_filename(path, STAGING_PINNED_MOUNTS, "jail", NULL);
    Staging staging = {
        .lock = make_folder(path, error), .jail = jail, .podman = podman, .changes = -1};
    if (staging.lock < 0 || !errand_run(podman, lay_out, path, NULL, error) ||
        !errand_run(jail, source_share, NULL, &staging.changes, error) ||
        !pin(&staging, pinned_mounts, source_copy_all, NULL, error) ||
        !errand_run(podman, cover, pinned_mounts, NULL, error)) {
        g_clear_fd(&staging.lock, NULL);
        g_clear_fd(&staging.changes, NULL);
        return NULL;
    }
    staging.path = g_strdup(path);
    return g_memdup2(&staging, sizeof staging);
}

bool
staging_add_slot(Staging *staging, unsigned number, const GArray *sources, GError **error)
{
    g_autofree char *slot = g_strdup_printf("%s/%u", staging->path, number);
    if (!errand_run(staging->podman, make_slot, slot, NULL, error))
        return false;

    for (unsigned i = 0; i < sources->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/%u", slot, i);
        if (!pin(staging, path, source_copy, &g_array_index(sources, Source, i), error)) {
            staging_remove_slot(staging, number);
            return false;
        }
    }
    return true;
}

void
staging_remove_slot(Staging *staging, unsigned number)
{
    g_autofree char *slot = g_strdup_printf("%s/%u", staging->path, number);
    errand_run(staging->podman, detach, slot, NULL, NULL);
}
