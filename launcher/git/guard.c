#include "launcher/git/git.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "jail/guard/host.h"
#include "launcher/error.h"
#include "launcher/say.h"

bool
git_prepare(const Project *project, GError **error)
{
    if (project->git_dir == NULL)
        return true;

    g_autofd int directory = path_open_real(project->git_dir, O_PATH | O_DIRECTORY);
    if (directory < 0 ||
        (mkdirat(directory, "hooks", 0777) < 0 && errno != EEXIST && errno != EROFS) ||
        (mknodat(directory, "config", S_IFREG | 0666, 0) < 0 && errno != EEXIST &&
         errno != EROFS)) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                    "cannot protect the hooks and config in %s: %m. Create them.",
                    project->git_dir);
        return false;
    }
    return true;
}

static void
lock(Policy *policy, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    struct stat status;
    if (lstat(path, &status) < 0)
        return;

    if (S_ISLNK(status.st_mode))
        say("warning: %s is a link, so it cannot be made read-only, and the agent could have git "
            "run a program outside the Jail. Put the real thing in its place.",
            path);
    else
        policy_lock(policy, path);
}

static void
warn_of_stray_pointer(const Project *project)
{
    g_autofree char *dot_git = g_build_filename(project->root, ".git", NULL);
    if (host_type(dot_git) == S_IFREG)
        say("warning: %s names a git directory that does not point back, so git will not work inside. If you set it up so, run: git worktree repair, or for a separate directory: git config core.worktree \"$PWD\"",
            dot_git);
}

/* A Jail can write that file, so it chooses no mount. */
static void
warn_of_alternates(const Policy *policy, const Project *project)
{
    g_autofree char *path =
        g_build_filename(project->git_dir, "objects", "info", "alternates", NULL);
    bool may_be_mounted = false;
    for (unsigned i = 0; i < policy->grants->len; i++)
        may_be_mounted |= ((const Grant *)policy->grants->pdata[i])->is_asked;
    if (host_type(path) == S_IFREG && !may_be_mounted)
        say("warning: this repository borrows objects from another, which the Jail does not see. Check the folder that %s names, and add it with --ro.",
            path);
}

void
git_guard(Policy *policy, const Project *project)
{
    /* Unless .git is the directory itself, it points to one, and must go on doing so. */
    g_autofree char *dot_git = g_build_filename(project->root, ".git", NULL);
    if (g_strcmp0(project->git_dir, dot_git) != 0)
        lock(policy, project->root, ".git");
    if (project->git_dir == NULL) {
        warn_of_stray_pointer(project);
        return;
    }

    warn_of_alternates(policy, project);
    policy->guard.git_directory = g_strdup(project->git_dir);
    if (!path_is_within(project->git_dir, project->root))
        policy_grant(policy, GRANT_WRITE, project->git_dir, NULL)->sight = SIGHT_RECORDS;
    lock(policy, project->git_dir, "hooks");
    lock(policy, project->git_dir, "config");
}
