#include "accounts/project.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vault/error.h"

#define WORKTREES_MAX 1000

static bool
is_too_wide(const char *directory, const char *home)
{
    size_t length = strlen(directory);
    return g_str_equal(directory, "/") ||
           (g_str_has_prefix(home, directory) && (home[length] == '/' || home[length] == '\0'));
}

/* The absolute path that one of git's pointer files names after @prefix, or NULL. A @prefix
 * that starts a line may be anywhere in the file. */
static char *
spell_pointer(const char *directory, const char *name, const char *prefix)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;

    char text[PATH_MAX] = "";
    char *start = read(fd, text, sizeof text - 1) > 0 ? strstr(text, prefix) : NULL;
    if (start == NULL || (start != text && prefix[0] != '\n'))
        return NULL;

    char *target = start + strlen(prefix);
    if (prefix[0] == '\n')
        target[strcspn(target, "\n")] = '\0';
    g_strchomp(target);
    return g_build_filename(*target == '/' ? "/" : directory, target, NULL);
}

static char *
read_pointer(const char *directory, const char *name, const char *prefix)
{
    g_autofree char *spelled = spell_pointer(directory, name, prefix);
    return spelled != NULL ? realpath(spelled, NULL) : NULL;
}

char *
project_claimed_git_dir(const char *root, const char *dot_git)
{
    g_autofree char *spelled = spell_pointer(root, dot_git, "gitdir: ");
    if (spelled == NULL)
        return g_build_filename(root, dot_git, NULL);

    g_autofree char *real = realpath(spelled, NULL);
    g_autofree char *own = g_canonicalize_filename(real != NULL ? real : spelled, NULL);
    g_autofree char *parent = g_path_get_dirname(own);
    return g_str_has_suffix(parent, "/worktrees") ? g_path_get_dirname(parent)
                                                  : g_steal_pointer(&own);
}

static bool
is_git_dir(const char *path)
{
    g_autofree char *head = g_build_filename(path, "HEAD", NULL);
    g_autofree char *objects = g_build_filename(path, "objects", NULL);
    return g_file_test(head, G_FILE_TEST_IS_REGULAR) && g_file_test(objects, G_FILE_TEST_IS_DIR);
}

/* The git directory that the linked worktree at @root shares, or NULL. It is found from where the
 * worktree's own directory lies, GIT_DIR/worktrees/NAME: a commondir file could name anything. */
static char *
find_common_git_dir(const char *root)
{
    g_autofree char *own = read_pointer(root, ".git", "gitdir: ");
    if (own == NULL)
        return NULL;

    g_autofree char *pointer = g_build_filename(root, ".git", NULL);
    g_autofree char *back = read_pointer(own, "gitdir", "");
    g_autofree char *worktrees = g_path_get_dirname(own);
    if (g_strcmp0(back, pointer) != 0 || !g_str_has_suffix(worktrees, "/worktrees"))
        return NULL;

    /* A folder named "worktrees" can be a project too, whose Jail then writes all of the above. */
    g_autofree char *common = g_path_get_dirname(worktrees);
    if (!is_git_dir(common))
        return NULL;
    return g_steal_pointer(&common);
}

GStrv
project_list_worktrees(const char *git_dir)
{
    g_autoptr(GStrvBuilder) roots = g_strv_builder_new();
    g_autofree char *list = g_build_filename(git_dir, "worktrees", NULL);
    g_autoptr(GDir) entries = g_dir_open(list, 0, NULL);
    const char *name;
    for (unsigned count = 0;
         entries != NULL && count < WORKTREES_MAX && (name = g_dir_read_name(entries)) != NULL;
         count++) {
        g_autofree char *own = g_build_filename(list, name, NULL);
        g_autofree char *pointer = read_pointer(own, "gitdir", "");
        g_autofree char *root = pointer != NULL ? g_path_get_dirname(pointer) : NULL;
        g_autofree char *common = root != NULL ? find_common_git_dir(root) : NULL;
        if (g_strcmp0(common, git_dir) == 0)
            g_strv_builder_add(roots, root);
    }
    return g_strv_builder_end(roots);
}

/* The git directory of a submodule, or one that was put elsewhere; or NULL. It points back by lying
 * in @root, or with core.worktree on a line as git writes it. No Jail can add one to a config. */
static char *
find_own_git_dir(const char *root)
{
    g_autofree char *own = read_pointer(root, ".git", "gitdir: ");
    if (own == NULL || !is_git_dir(own))
        return NULL;
    if (g_str_has_prefix(own, root) && own[strlen(root)] == '/')
        return g_steal_pointer(&own);

    g_autofree char *back = read_pointer(own, "config", "\n\tworktree = ");
    return g_strcmp0(back, root) == 0 ? g_steal_pointer(&own) : NULL;
}

/* Fills in @project if @directory is the top of a checkout. */
static bool
try_checkout(Project *project, const char *directory)
{
    g_autofree char *dot_git = g_build_filename(directory, ".git", NULL);
    struct stat status;
    /* As for git itself, someone else's /tmp/.git does not make /tmp a checkout. */
    if (lstat(dot_git, &status) < 0 || (status.st_uid != getuid() && getuid() != 0))
        return false;

    project->root = g_strdup(directory);
    if (S_ISDIR(status.st_mode))
        project->git_dir = g_steal_pointer(&dot_git);
    else
        project->git_dir = find_common_git_dir(directory);
    if (project->git_dir == NULL)
        project->git_dir = find_own_git_dir(directory);
    return true;
}

char *
project_name_of(const char *repository)
{
    g_autofree char *folder = g_path_get_basename(repository);
    g_autofree char *text = g_utf8_make_valid(folder, -1);
    GString *name = g_string_new(NULL);

    for (const char *p = text; *p != '\0'; p = g_utf8_next_char(p)) {
        if (name->len + (size_t)(g_utf8_next_char(p) - p) > PROJECT_NAME_MAX)
            break;
        gunichar letter = g_utf8_get_char(p);
        g_string_append_unichar(name, g_unichar_iscntrl(letter) ? '_' : letter);
    }
    return g_string_free(name, FALSE);
}

Project *
project_find(const char *cwd, const char *home, GError **error)
{
    if (is_too_wide(cwd, home))
        return fail_null(
            error,
            "%s cannot be a project, since the Jail would hold your whole home directory. "
            "Change to a project's folder first.",
            cwd);

    Project *project = g_new0(Project, 1);
    project->directory = g_strdup(cwd);
    g_autofree char *directory = g_strdup(cwd);
    while (!is_too_wide(directory, home) && !try_checkout(project, directory)) {
        g_autofree char *child = directory;
        directory = g_path_get_dirname(child);
    }
    if (project->root == NULL)
        project->root = g_strdup(cwd);

    if (project->git_dir == NULL)
        project->repository = g_strdup(project->root);
    else if (g_str_has_suffix(project->git_dir, "/.git"))
        project->repository = g_path_get_dirname(project->git_dir);
    else
        project->repository = g_strdup(project->git_dir);
    project->name = project_name_of(project->repository);
    return project;
}

void
project_free(Project *project)
{
    g_free(project->root);
    g_free(project->git_dir);
    g_free(project->repository);
    g_free(project->name);
    g_free(project->directory);
    g_free(project);
}

bool
project_check_name(const char *name, GError **error)
{
    bool fit = *name != '\0' && strlen(name) <= PROJECT_NAME_MAX && !g_str_equal(name, ".") &&
               !g_str_equal(name, "..") && g_utf8_validate(name, -1, NULL);
    for (const char *p = name; fit && *p != '\0'; p = g_utf8_next_char(p))
        fit = *p != '/' && !g_unichar_iscntrl(g_utf8_get_char(p));

    return fit ||
           fail_with(error,
                     "\"%.100s\" is not a valid project name. Use a folder's name: 1 to %d bytes, "
                     "with no \"/\" and no control characters.",
                     name, PROJECT_NAME_MAX);
}
