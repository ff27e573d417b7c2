#include "jail/proxy/podman/source.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/sys/error.h"
#include "jail/sys/path.h"

/* Processes, devices, and slop's own: this filter's socket, the ssh agent's and the login. */
static const char *const kept_back[] = {"/proc", "/dev", "/sys", "/.slop", "/run/slop"};

bool
source_share(const void *data, int *result, GError **error)
{
    struct mount_attr shared = {.propagation = MS_SHARED};
    return (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &shared, sizeof shared) == 0 &&
            (*result = open("../mountinfo", O_RDONLY | O_CLOEXEC)) >= 0) ||
           errand_fail(error, "share the Jail's mounts");
}

/* As a slave: were it a peer, taking it down would take the Jail's masks with it. */
static bool
copy(int fd, bool is_writable, int *result)
{
    struct mount_attr how = {
        .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (is_writable ? 0 : MOUNT_ATTR_RDONLY),
        .propagation = MS_SLAVE,
    };
    *result = open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    return *result >= 0 &&
           mount_setattr(*result, "", AT_EMPTY_PATH | AT_RECURSIVE, &how, sizeof how) == 0;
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

bool
source_copy(const void *data, int *result, GError **error)
{
    const Source *source = data;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    bool is_absolute = g_path_is_absolute(source->path);
    g_autofd int fd =
        is_absolute ? (int)syscall(SYS_openat2, AT_FDCWD, source->path, &how, sizeof how) : -1;
    const char *objection =
        is_absolute ? find_objection(fd, source->is_writable) : "give its full path, as in $PWD";
    if (objection == NULL && !copy(fd, source->is_writable, result))
        objection = g_strerror(errno);
    if (objection != NULL)
        g_set_error(error, JAIL_ERROR, 0, "a container cannot mount %.150s: %s", source->path,
                    objection);
    return objection == NULL;
}

bool
source_copy_all(const void *data, int *result, GError **error)
{
    g_autofd int root = open("/", O_PATH | O_CLOEXEC);
    return copy(root, false, result) || errand_fail(error, "copy the Jail's mounts");
}
