/* The project that a directory belongs to. Everything in a project is hostile, so git is never
 * run, no link is followed, and a pointer out of the project counts only if it is returned. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PROJECT_NAME_MAX 128 /* bytes */

/* All paths are real: absolute, and free of links. */
typedef struct {
    char *root;       /* the enclosing git checkout, else the working directory */
    char *git_dir;    /* where hooks and config are, or NULL; outside @root for a worktree */
    char *repository; /* its identity: the same for all worktrees of one repository */
    char *name;       /* the repository's folder's name, made fit for project_check_name */
    char *directory;  /* where the search for it began */
} Project;

/* The project of the real path @cwd. Refuses "/", @home and its parents. The caller owns it. */
Project *project_find(const char *cwd, const char *home, GError **error);
void project_free(Project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* The name that a project has unless it is given one. The caller owns it. */
char *project_name_of(const char *repository);

/* The shared git directory that the checkout at @root says it has in its file @dot_git, whether or
 * not that points back or exists. It may be a reason to refuse something, never to grant it. The
 * caller owns it. */
char *project_claimed_git_dir(const char *root, const char *dot_git);

/* The tops of the linked worktrees of @git_dir that point back to it. The caller owns them. */
GStrv project_list_worktrees(const char *git_dir);

/* Whether @name can name a directory, and be shown. */
bool project_check_name(const char *name, GError **error);
