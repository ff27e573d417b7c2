#include "jail/mounts/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/plan.h"
#include "jail/policy/system.h"
#include "jail/sys/error.h"

static bool
check(bool done, const char *what, const char *path, GError **error)
{
    if (!done)
        g_set_error(error, JAIL_ERROR, 0, "cannot %s %s: %m", what, path);
    return done;
}

static bool
restrict_mount(const char *target, unsigned flags, uint64_t attribute, GError **error)
{
    struct mount_attr attributes = {.attr_set = attribute};
    return check(mount_setattr(AT_FDCWD, target, flags | AT_SYMLINK_NOFOLLOW, &attributes,
                               sizeof attributes) == 0,
                 "restrict", target, error);
}

/* A read-only mount may be another Jail's project, unless an allowed program is in it. */
static bool
may_be_written(const Policy *policy, const Grant *grant)
{
    if (grant->kind != GRANT_SHOW)
        return grant->kind != GRANT_READ;
    for (unsigned i = 0; i < policy->programs.allowed->len; i++)
        if (path_is_within(policy->programs.allowed->pdata[i], grant->source))
            return false;
    return grant->is_asked && !system_holds(grant->source);
}

/* Also where this Jail may only read: another may write there. */
static bool
forbid_execution(const Policy *policy, const GPtrArray *plan, GError **error)
{
    for (unsigned i = 0; i < plan->len; i++) {
        const Step *step = plan->pdata[i];
        bool is_written = step->kind == STEP_WRITE;
        for (unsigned j = 0; step->kind == STEP_READ && j < policy->grants->len; j++) {
            const Grant *grant = policy->grants->pdata[j];
            is_written |=
                may_be_written(policy, grant) && path_is_within(step->source, grant->source);
        }
        unsigned reach = is_written && !step->is_cache ? AT_RECURSIVE : 0;
        if ((is_written || step->kind == STEP_EMPTY) &&
            !restrict_mount(step->target, reach, MOUNT_ATTR_NOEXEC, error))
            return false;
    }
    return true;
}

static bool
bind_at(int folder, const char *source, int target_folder, const char *target)
{
    g_autofd int tree = open_tree(folder, source, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    return tree >= 0 && move_mount(tree, "", target_folder, target, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

/* The name of @path, if it lies directly in @folder. */
static const char *
name_in(const char *folder, const char *path)
{
    const char *slash = strrchr(path, '/');
    return (size_t)(slash - path) == strlen(folder) && g_str_has_prefix(path, folder) ? slash + 1
                                                                                      : NULL;
}

static bool
keep(int whole, int thin, const char *name)
{
    struct stat status;
    if (fstatat(whole, name, &status, 0) < 0)
        return true;
    return (S_ISDIR(status.st_mode) ? mkdirat(thin, name, 0755)
                                    : mknodat(thin, name, S_IFREG, 0)) == 0 &&
           bind_at(whole, name, thin, name);
}

static bool
thin_out(const Programs *programs, const char *folder, GError **error)
{
    g_autofd int whole = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (whole < 0 && errno == ENOENT)
        return true;
    if (!check(whole >= 0 && mount("tmpfs", folder, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0,
               "cover", folder, error))
        return false;

    g_autofd int thin = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (unsigned i = 0; i < programs->allowed->len; i++) {
        const char *path = programs->allowed->pdata[i];
        const char *name = name_in(folder, path);
        if (name != NULL && !check(keep(whole, thin, name), "keep", path, error))
            return false;
    }
    for (unsigned i = 0; i < programs->links->len; i++) {
        const Link *link = programs->links->pdata[i];
        const char *name = name_in(folder, link->path);
        if (name != NULL && !check(symlinkat(link->text, thin, name) == 0 || errno == EEXIST,
                                   "keep", link->path, error))
            return false;
    }
    return restrict_mount(folder, 0, MOUNT_ATTR_RDONLY, error);
}

bool
limits_apply(const Policy *policy, const GPtrArray *plan, GError **error)
{
    const Programs *programs = &policy->programs;
    if (programs->is_closed && !forbid_execution(policy, plan, error))
        return false;

    for (unsigned i = 0; i < programs->folders->len; i++)
        if (!thin_out(programs, programs->folders->pdata[i], error))
            return false;

    for (unsigned i = 0; i < programs->hidden->len; i++) {
        const char *path = programs->hidden->pdata[i];
        if (!check(bind_at(AT_FDCWD, POLICY_BLOCKED_PATH, AT_FDCWD, path) || errno == ENOENT,
                   "hide", path, error))
            return false;
    }
    return true;
}
