#include "jail/mounts/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/plan.h"
#include "jail/policy/system.h"
#include "jail/sys/error.h"
#include "jail/sys/mount.h"

static bool
check(bool done, const char *what, const char *path, GError **error)
{
    if (!done)
        g_set_error(error, JAIL_ERROR, 0, "cannot %s %s: %m", what, path);
    return done;
}

static bool
restrict_mount(const char *target, MountReach reach, uint64_t attribute, GError **error)
{
    struct mount_attr attributes = {.attr_set = attribute};
    return check(mount_change(AT_FDCWD, target, reach, attributes), "restrict", target, error);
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
        MountReach reach = is_written && !step->is_cache ? MOUNT_RECURSIVE : MOUNT_ALONE;
        if ((is_written || step->kind == STEP_EMPTY) &&
            !restrict_mount(step->target, reach, MOUNT_ATTR_NOEXEC, error))
            return false;
    }
    return true;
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
           mount_bind(whole, name, thin, name);
}

static bool
thin_out(const Programs *programs, const char *folder, GError **error)
{
    g_autofd int whole = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (whole < 0 && errno == ENOENT)
        return true;
    g_autofd int thin = whole >= 0 ? mount_new_tmpfs("755", MOUNT_NO_PRIVILEGES) : -1;
    if (!check(mount_attach(thin, whole, ""), "cover", folder, error))
        return false;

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
    return restrict_mount(folder, MOUNT_ALONE, MOUNT_ATTR_RDONLY, error);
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
        if (!check(mount_bind(AT_FDCWD, POLICY_BLOCKED_PATH, AT_FDCWD, path) || errno == ENOENT,
                   "hide", path, error))
            return false;
    }
    return true;
}
