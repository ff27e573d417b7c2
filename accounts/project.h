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
} Project;

/* The project of the real path @cwd. Refuses "/", @home and its parents. The caller owns it. */
Project *project_find(const char *cwd, const char *home, GError **error);
void project_free(Project *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Project, project_free)

/* Whether @name can name a directory, and be shown. */
bool project_check_name(const char *name, GError **error);
