#include "launcher/policy/git/git.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static bool
needs_locks(const Places *places, const Project *project)
{
    return places->outer != NULL && project->git_dir != NULL && access(project->git_dir, W_OK) == 0;
}

bool
git_prepare(const Places *places, const Project *project, GError **error)
{
    if (!needs_locks(places, project))
        return true;

    g_autofd int directory = path_open_real(project->git_dir, O_PATH | O_DIRECTORY);
    if (directory < 0 || (mkdirat(directory, "hooks", 0777) < 0 && errno != EEXIST) ||
        (mknodat(directory, "config", S_IFREG | 0666, 0) < 0 && errno != EEXIST))
        return fail_with(error, "cannot protect the hooks and config in %s: %m. Create them.",
                         project->git_dir);
    return true;
}

static void
lock(Policy *policy, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (host_type(path) != 0)
        policy_lock(policy, path);
}

static void
warn_of_stray_pointer(Policy *policy, const Project *project)
{
    g_autofree char *dot_git = g_build_filename(project->root, ".git", NULL);
    if (host_type(dot_git) == S_IFREG)
        policy_warn(
            policy,
            "%s names a git directory that does not point back, so git will not work inside. If you set it up so, run: git worktree repair, or for a separate directory: git config core.worktree \"$PWD\"",
            dot_git);
}

/* A Jail can write that file, so it chooses no mount. */
static void
warn_of_alternates(Policy *policy, const Project *project)
{
    g_autofree char *path =
        g_build_filename(project->git_dir, "objects", "info", "alternates", NULL);
    bool may_be_mounted = false;
    for (unsigned i = 0; i < policy->grants->len; i++)
        may_be_mounted |= ((const Grant *)policy->grants->pdata[i])->is_asked;
    struct statx status;
    if (host_stat(path, &status) && S_ISREG(status.stx_mode) && status.stx_size > 1 &&
        !may_be_mounted)
        policy_warn(
            policy,
            "this repository borrows objects from another, which the Jail does not see. Check the folder that %s names, and add it with --ro.",
            path);
}

void
git_guard(Policy *policy, const Places *places, const Project *project)
{
    /* Unless .git is the directory itself, it points to one, and must go on doing so. */
    g_autofree char *dot_git = g_build_filename(project->root, ".git", NULL);
    if (places->outer != NULL && g_strcmp0(project->git_dir, dot_git) != 0)
        lock(policy, project->root, ".git");
    if (project->git_dir == NULL) {
        warn_of_stray_pointer(policy, project);
        return;
    }

    warn_of_alternates(policy, project);
    policy->guard.git_directory = g_strdup(project->git_dir);
    if (!path_is_within(project->git_dir, project->root))
        policy_grant(policy, GRANT_WRITE, project->git_dir, NULL)->scan_level = SCAN_LEVEL_RECORDS;
    if (needs_locks(places, project)) {
        lock(policy, project->git_dir, "hooks");
        lock(policy, project->git_dir, "config");
    }
}
