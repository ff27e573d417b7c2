/* The git directories that are guarded. Each is read-only in the Jail, with those of its worktrees
 * and submodules, and is written only through writes.h. The caller holds the lock of
 * repositories.h. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* The one part of a git directory that stays writable. The guard writes the rest only for a caller
 * that can write there, so a read-only mount, or an inner Jail's, holds for the whole directory. */
#define GIT_OPEN_PART "objects/info"

#define GIT_DIRECTORIES_MAX 10000
#define GIT_POINTER_SIZE_MAX 4096
#define GIT_COMMON "../..\n" /* what a worktree's commondir says */
#define GIT_SELF "./\n"      /* and a placeholder; libgit2 needs the slash */

typedef enum {
    GIT_FIXED,     /* the project's own, or a submodule's */
    GIT_REMOVABLE, /* another that was there at the start */
    GIT_NEW,
} GitOrigin;

typedef struct {
    char *path;
    int fd; /* writable; -1 if the Jail may not write it at all */
    GitOrigin origin;
    bool is_half_removed; /* the Jail has removed its GIT_OPEN_PART */
} GitDirectory;

/* The git directory that @dot_git, or the .git of @top, is or names; or NULL. The caller owns it.
 */
char *git_directory_named(const char *dot_git);
char *git_directory_of(const char *top);

/* The .git that a worktree's git directory, the open @folder at @path, points back to; or NULL. The
 * caller owns it. */
char *git_directory_back(int folder, const char *path);

/* Whether git would take @folder for one, were it given @extra as well. That may be NULL. */
bool git_directory_is_one(int folder, const char *extra);

/* Whether the open @folder at @path is a .git whose commondir names itself; see fallback.h. */
bool git_directory_has_placeholder(int folder, const char *path);

/* Whether such a commondir would change nothing in @directory. */
bool git_directory_suits_placeholder(const char *directory);

/* Whether the git directory @path has any other commondir, as a worktree's has. */
bool git_directory_is_linked(const char *path);

/* The git directory that a worktree's @directory lies in, or any other itself. The caller owns it.
 */
char *git_directory_common(const char *directory);

/* The folder that git takes the path @said for, from the folder @from; NULL unless it is sure to,
 * as it is not through a link. Unless it @may_dangle, it must exist. The caller owns it. */
char *git_directory_follow(const char *said, const char *from, bool may_dangle);

/* The folders that the configs of @directory name as core.worktree, but for @top. git finds the
 * submodules of the checkout @top in one of them. The caller owns them. */
GStrv git_directory_list_trees(const char *directory, const char *top);

/* Guards the folder @path, unless it lies in one that is. Ends the launch if it cannot. */
void git_directory_guard(const char *path, GitOrigin origin);

/* Mounts again what the kernel has dropped, as it may on a share. */
void git_directories_restore(void);

GitDirectory *git_directory_find(const struct statx *status);
void git_directory_forget(const struct statx *status);

/* The host_identify texts of those that are guarded. */
GHashTable *git_directories_guarded(void);

/* Whether such @identities, which may be NULL, have the file with this @status. */
bool identities_have(GHashTable *identities, const struct statx *status);

/* Whether @path is, or is a read-only part of, a directory that is among such @identities. */
bool git_directories_hold(GHashTable *identities, const char *path);

/* Whether the worktree with the git directory @folder has its checkout where the Jail cannot write.
 * If not, sets @is_project. */
bool git_worktree_is_foreign(int folder, const char *path, bool *is_project);

/* @path, and the git directories of its worktrees and submodules. They are watched from now on. The
 * caller owns them. */
GPtrArray *git_directory_list(const char *path);
