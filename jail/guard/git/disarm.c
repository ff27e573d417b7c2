#include "jail/guard/git/disarm.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/git/index.h"
#include "jail/guard/git/settings.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/guard/watch.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define LFS_HOOK_SIZE_MAX 1024
#define TODO "rebase-merge/git-rebase-todo"

/* A folder that is to be looked into. */
typedef struct {
    char *path;
    gint64 since;    /* what has not changed since then is left alone */
    bool is_git;     /* it is a git directory, or lies in one */
    bool is_guarded; /* likewise */
    bool is_unseen;  /* the first scan did not go there, or not further */
} SweptFolder;

typedef struct {
    const Baseline *baseline;
    void (*changed)(const char *path);
    const char *tree; /* or NULL */
    bool is_last;     /* the Jail has ended */
    GQueue folders;
    bool has_changed; /* anything */
} Sweep;

static bool
is_newer(int folder, const char *name, gint64 since)
{
    struct statx status;
    return host_stat_below(folder, name, &status) && host_nanoseconds(status.stx_ctime) >= since;
}

/* @name is in the folder @path, or below it. Returns false if no Jail can write it. */
static bool
set_aside(const char *path, const char *name)
{
    g_autofree char *file = g_build_filename(path, name, NULL);
    if (protected_is_locked(file) || protected_is_locked(path))
        return false;

    g_autofd int folder = host_open_parent(file);
    name = basename(file);
    g_autofree char *aside = g_strdup_printf("%.200s" POLICY_ASIDE, name);
    if (host_stat_below(folder, aside, &(struct statx){0})) {
        g_free(aside);
        aside = g_strdup_printf("%.200s.%08x" POLICY_ASIDE, name, g_random_int());
    }

    if (renameat(folder, name, folder, aside) == 0)
        report_warning("%s could have made your git run a program, and was set aside as %s.", file,
                       aside);
    else if (errno != ENOENT)
        report_warning(
            "%s can make your git run a program, and could not be set aside: %m. Remove it.", file);
    return true;
}

/* Its harmless keys stay. */
static bool
disarm_config(int folder, const char *path, const char *name)
{
    struct statx status;
    g_autoptr(GString) text = host_read_below(folder, name, GIT_CONFIG_SIZE_MAX);
    if (!host_stat_below(folder, name, &status) || S_ISDIR(status.stx_mode))
        return false;

    g_autofree char *top = g_str_has_suffix(path, "/.git") ? g_path_get_dirname(path) : NULL;
    g_autoptr(GPtrArray) entries = text != NULL ? git_config_parse(text->str, text->len) : NULL;
    g_autoptr(GString) fit =
        entries != NULL
            ? git_settings_clean(&(ConfigPlace){path, top != NULL ? top : path}, entries)
            : NULL;
    /* Through another name, a later Jail could change it unseen. */
    if (entries != NULL && fit == NULL && status.stx_nlink > 1)
        host_put(folder, name, text, &status);
    if ((entries != NULL && fit == NULL) || !set_aside(path, name))
        return false;
    if (fit != NULL)
        host_put(folder, name, fit, &status);
    return true;
}

bool
disarm_include(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    unsigned type = host_type(path);
    if (type == 0)
        return errno == ELOOP && disarm_include(parent);

    g_autofd int folder = host_open(parent, O_PATH);
    return type == S_IFLNK ? set_aside(path, "") : disarm_config(folder, parent, basename(path));
}

/* git-lfs puts these into every repository that it is used in. They run nothing but git-lfs. */
static bool
is_lfs_hook(int folder, const char *name)
{
    static const char pattern[] =
        "\\A#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 \\|\\| "
        "\\{ (echo|printf) >&2( \"([\\w .,'/()%-]|\\\\n)*\")+; exit 2; \\}\n"
        "git lfs (pre-push|post-checkout|post-commit|post-merge) \"\\$@\"\n\\z";
    struct statx status;
    g_autoptr(GString) text = host_read_below(folder, name, LFS_HOOK_SIZE_MAX);
    return text != NULL && strlen(text->str) == text->len &&
           host_stat_below(folder, name, &status) && status.stx_nlink == 1 &&
           g_regex_match_simple(pattern, text->str, G_REGEX_RAW, 0);
}

/* Hooks, and the remotes that git once kept in files. */
static bool
disarm_files(const char *path, const char *name, gint64 since)
{
    bool any = false;
    g_autofree char *folder = g_build_filename(path, name, NULL);
    g_autoptr(DIR) entries = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;)
        if (entry->d_type != DT_DIR && !g_str_has_suffix(entry->d_name, ".sample") &&
            !g_str_has_suffix(entry->d_name, POLICY_ASIDE) &&
            is_newer(dirfd(entries), entry->d_name, since) &&
            !is_lfs_hook(dirfd(entries), entry->d_name))
            any |= set_aside(folder, entry->d_name);
    return any;
}

/* Only a worktree's leads elsewhere, and that to the repository that it lies in. git makes the file
 * before it fills it. */
static bool
disarm_commondir(int folder, const char *path)
{
    g_autofree char *worktrees = g_path_get_dirname(path);
    g_autofree char *common = g_path_get_dirname(worktrees);
    g_autofree char *in_full = g_strconcat(common, "\n", NULL);
    g_autofree char *by_libgit2 = g_strconcat(common, "/\n", NULL);
    const char *const right[] = {"", GIT_COMMON, in_full, by_libgit2, NULL};
    g_autofd int fd = host_open(common, O_PATH);
    g_autoptr(GString) text = host_read_below(folder, "commondir", GIT_POINTER_SIZE_MAX);
    bool is_fit = text != NULL && g_str_has_suffix(worktrees, "/worktrees") &&
                  views_may_write(common) && git_directory_is_one(fd, NULL) &&
                  g_strv_contains(right, text->str) && strlen(text->str) == text->len;
    is_fit |= git_directory_has_placeholder(folder, path) && git_directory_suits_placeholder(path);
    return !is_fit && set_aside(path, "commondir");
}

/* Unless a launch still relies on it; see fallback.h. The flock ends when @folder is closed. */
static void
remove_placeholder(int folder, const char *path)
{
    if (!git_directory_has_placeholder(folder, path) || flock(folder, LOCK_EX | LOCK_NB) < 0)
        return;

    g_autofree char *file = g_build_filename(path, "commondir", NULL);
    views_unmount(file, NULL, MOUNT_KIND_LOCKED);
    unlinkat(folder, "commondir", 0);
}

/* Its config, hooks and pointers, as far as they have changed @since then. */
static bool
disarm_directory(int folder, const char *path, gint64 since)
{
    static const char *const folders[] = {"hooks", "remotes", "branches"};
    bool any = is_newer(folder, "commondir", since) && disarm_commondir(folder, path);
    for (const char *const *name = git_config_names; *name != NULL; name++)
        any |= is_newer(folder, *name, since) && disarm_config(folder, path, *name);
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        any |= disarm_files(path, folders[i], since);
    return any;
}

bool
disarm_repository(const char *directory, gint64 since)
{
    bool any = false;
    g_autoptr(GPtrArray) all = git_directory_list(directory);
    for (unsigned i = 0; i < all->len; i++) {
        g_autofd int fd = host_open(all->pdata[i], O_PATH);
        g_autofree char *hooks = g_build_filename(all->pdata[i], "hooks", NULL);
        watch_path(hooks, WATCH_GIT);
        any |= disarm_directory(fd, all->pdata[i], since);
    }
    return any;
}

static GString *
read_if_newer(int folder, const char *name, gint64 since)
{
    GString *text = is_newer(folder, name, since) ? host_read_below(folder, name, G_MAXINT) : NULL;
    for (size_t i = 0; text != NULL && i < text->len; i++)
        text->str[i] = text->str[i] != '\0' ? text->str[i] : ' ';
    return text;
}

/* A strategy with a slash in its name is a program's path. */
static void
disarm_rebase(int folder, const char *path, gint64 since)
{
    static const char *const options[] = {"rebase-merge/strategy", "sequencer/opts"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autoptr(GString) text = read_if_newer(folder, options[i], since);
        if (text != NULL && strchr(text->str, '/') != NULL)
            set_aside(path, options[i]);
    }

    g_autoptr(GString) todo = read_if_newer(folder, TODO, since);
    if (todo == NULL)
        return;
    g_autoptr(GRegex) command =
        g_regex_new("^[ \\t\\r]*(x|exec)\\s", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autofree char *idle = g_regex_replace(command, todo->str, -1, 0, "noop\n# \\0", 0, NULL);
    if (g_strcmp0(idle, todo->str) == 0)
        return;

    g_autofd int rebase = host_open_below(folder, "rebase-merge", O_PATH);
    if (idle != NULL && host_put(rebase, strchr(TODO, '/') + 1, g_string_assign(todo, idle), NULL))
        report_warning(
            "the rebase in %s would have run commands, which are now comments. See: git rebase --edit-todo",
            path);
    else
        set_aside(path, TODO);
}

static bool
is_foreign_worktree(int fd, const SweptFolder *folder)
{
    g_autofree char *parent = g_path_get_dirname(folder->path);
    if (g_str_has_suffix(folder->path, "/.git"))
        return !views_may_write(parent);
    return folder->is_guarded && g_str_has_suffix(parent, "/worktrees") &&
           git_worktree_is_foreign(fd, folder->path, &(bool){false});
}

/* A repository that is older than the launch may have hooks of the user's. */
static void
visit_git_directory(Sweep *sweep, int fd, SweptFolder *folder)
{
    struct statx status;
    const Baseline *baseline = sweep->baseline;
    host_stat_below(fd, "", &status);
    bool is_known = identities_have(baseline->known, &status);
    bool is_old =
        is_known || (folder->is_unseen && host_nanoseconds(status.stx_btime) < baseline->since);

    folder->is_guarded |= identities_have(baseline->guarded, &status);
    folder->since = folder->since != 0 && (is_old || folder->is_guarded) ? baseline->since : 0;
    folder->is_git = true;
    folder->is_unseen |= is_known;
    if (!folder->is_guarded)
        sweep->has_changed |= disarm_directory(fd, folder->path, folder->since);
    if (sweep->is_last)
        remove_placeholder(fd, folder->path);
    if (sweep->is_last && !is_foreign_worktree(fd, folder))
        disarm_rebase(fd, folder->path, folder->since);
}

/* The folder that the pointer @text names; NULL unless git is sure to find that one. git
 * writes a pointer before it makes the folder. */
static char *
follow_pointer(const GString *text, const char *top, bool may_dangle)
{
    if (text == NULL || strlen(text->str) != text->len)
        return NULL;

    g_autofree char *said = g_strdup(text->str + strlen("gitdir: "));
    for (char *end = said + strlen(said); end > said && strchr("\r\n", *--end) != NULL;)
        *end = '\0';
    return git_directory_follow(said, top, may_dangle);
}

/* As the user's own worktree of another repository does. */
static bool
points_back(const char *directory, const char *dot_git)
{
    g_autofd int fd = host_open(directory, O_PATH);
    g_autofree char *back = git_directory_back(fd, directory);
    return !views_may_write(directory) && g_strcmp0(back, dot_git) == 0;
}

static bool
set_link_aside(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    unsigned type = host_type(path);
    if (type == 0)
        return errno == ELOOP && set_link_aside(parent);
    return type == S_IFLNK && views_may_write(path) && set_aside(path, "");
}

static bool
is_swept(const Sweep *sweep, const char *path)
{
    return views_is_swept(path) || (sweep->tree != NULL && path_is_within(path, sweep->tree));
}

/* Returns the git directory that @path is, or may go on naming, as the .git of @top; or NULL. The
 * caller owns it. */
static char *
disarm_pointer(Sweep *sweep, const char *path, const char *top, bool is_unseen)
{
    struct statx status;
    if (!host_stat(path, &status) || S_ISDIR(status.stx_mode))
        return S_ISDIR(status.stx_mode) ? g_strdup(path) : NULL;

    g_autoptr(GString) text = host_read(path, GIT_POINTER_SIZE_MAX);
    if (text != NULL && !g_str_has_prefix(text->str, "gitdir: "))
        return NULL;

    /* One of the user's may lead anywhere, but a Jail can move it, or what it leads through. */
    bool is_users = (is_unseen || identities_have(sweep->baseline->known, &status)) &&
                    host_nanoseconds(status.stx_ctime) < sweep->baseline->since;
    g_autofree char *directory =
        is_users ? git_directory_named(path) : follow_pointer(text, top, !sweep->is_last);
    sweep->has_changed |= is_users && directory != NULL && set_link_aside(directory);
    if (directory != NULL && (is_swept(sweep, directory) || points_back(directory, path) ||
                              (is_users && !views_may_write(directory))))
        return g_steal_pointer(&directory);
    sweep->has_changed |= set_aside(path, "");
    return NULL;
}

/* A link in the place of core.worktree would lead git to submodules that no sweep finds. */
static void
disarm_trees(Sweep *sweep, const char *directory, const char *top)
{
    g_auto(GStrv) trees = directory != NULL ? git_directory_list_trees(directory, top) : NULL;
    for (char **tree = trees; tree != NULL && *tree != NULL; tree++)
        sweep->has_changed |= set_link_aside(*tree);
}

static void
add_folder(Sweep *sweep, SweptFolder folder)
{
    g_queue_push_head(&sweep->folders, g_memdup2(&folder, sizeof folder));
}

/* A link in a git directory would lead git's own writes to any file of the user's. */
static void
visit_file(Sweep *sweep, int fd, const SweptFolder *folder, const struct dirent *entry)
{
    const char *name = entry->d_name;
    if (entry->d_type == DT_LNK && folder->is_git && !folder->is_guarded &&
        !g_str_has_suffix(name, POLICY_ASIDE) && is_newer(fd, name, folder->since))
        sweep->has_changed |= set_aside(folder->path, name);

    if (sweep->changed != NULL && !folder->is_unseen && autorun_matches(folder->path, name) &&
        is_newer(fd, name, sweep->baseline->since)) {
        g_autofree char *path = g_build_filename(folder->path, name, NULL);
        sweep->changed(path);
    }
}

/* No repository can be made among the objects of one that is guarded. */
static void
add_subfolder(Sweep *sweep, const SweptFolder *folder, const char *name)
{
    SweptFolder below = *folder;
    if (folder->is_guarded && strlen(name) == 2 && g_str_has_suffix(folder->path, "/objects"))
        return;

    below.path = g_build_filename(folder->path, name, NULL);
    below.is_unseen |= rules_skip_folder(name);
    below.is_guarded &= !g_str_has_suffix(below.path, "/" GIT_OPEN_PART);
    if (folder->is_guarded && g_str_equal(name, GUARD_WORKTREES))
        below = (SweptFolder){below.path, folder->since};
    add_folder(sweep, below);
}

/* A container can leave a folder that git may pass through, and the guard may not list. */
static void
report_if_closed(const char *path)
{
    struct statx status;
    if (errno == EACCES && host_stat(path, &status) && (status.stx_mode & (S_IXGRP | S_IXOTH)))
        report_warning(
            "%.300s cannot be checked, and may hold a repository that makes your git run a program.",
            path);
}

static char *
name_covered(const struct statx *status, const char *path)
{
    g_autofree char *identity = host_identify(status);
    return g_strjoin(" ", identity, path, NULL);
}

void
baseline_note_covered(const Baseline *baseline, const char *path)
{
    struct statx status;
    if (host_stat(path, &status))
        g_hash_table_add(baseline->known, name_covered(&status, path));
}

static void
visit(Sweep *sweep, SweptFolder *folder)
{
    g_autoptr(DIR) entries = host_list(folder->path);
    if (entries == NULL) {
        report_if_closed(folder->path);
        return;
    }

    int fd = dirfd(entries);
    struct statx status;
    host_stat_below(fd, "", &status);
    g_autofree char *covered = name_covered(&status, folder->path);
    if (sweep->baseline->known != NULL && g_hash_table_contains(sweep->baseline->known, covered))
        return;
    if (host_stat_below(fd, ".git", &(struct statx){0})) {
        g_autofree char *dot_git = g_build_filename(folder->path, ".git", NULL);
        g_autofree char *directory =
            disarm_pointer(sweep, dot_git, folder->path, folder->is_unseen);
        disarm_trees(sweep, directory, folder->path);
        folder->is_git = folder->is_guarded = false;
    }
    if (git_directory_is_one(fd, NULL))
        visit_git_directory(sweep, fd, folder);

    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        if (entry->d_type == DT_DIR)
            add_subfolder(sweep, folder, entry->d_name);
        else
            visit_file(sweep, fd, folder, entry);
    }
}

static void
visit_all(Sweep *sweep, SweptFolder top)
{
    add_folder(sweep, top);
    for (SweptFolder *folder; (folder = g_queue_pop_head(&sweep->folders)) != NULL;
         g_free(folder)) {
        visit(sweep, folder);
        g_free(folder->path);
    }
}

void
disarm_tree(const Baseline *baseline, const char *tree, void (*changed)(const char *))
{
    Sweep sweep = {baseline, changed, tree, .is_last = true};
    visit_all(&sweep, (SweptFolder){g_strdup(tree), baseline->since});
}

/* git might find a submodule in an index in which the guard finds none; but not in an empty one, as
 * a copy is at first. */
bool
disarm_indexes(const char *path)
{
    bool any = false;
    g_autoptr(DIR) entries = host_list(path);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        const char *name = entry->d_name;
        if (!g_str_equal(name, "index") &&
            (!g_str_has_prefix(name, "sharedindex.") || g_str_has_suffix(name, POLICY_ASIDE)))
            continue;
        g_auto(IndexReview) review = {0};
        g_autoptr(GString) text = host_read_below(dirfd(entries), name, GIT_INDEX_SIZE_MAX);
        if (text == NULL || text->len > 0)
            any |= !git_index_review(text, NULL, &review) && set_aside(path, name);
    }
    return any;
}

/* Whatever its age, and before it is whole. A worktree's has its config in the one that it lies in.
 */
bool
disarm_dot_git(const Baseline *baseline, const char *path, const char *top)
{
    Sweep sweep = {baseline};
    g_autofree char *directory = disarm_pointer(&sweep, path, top, false);
    disarm_trees(&sweep, directory, top);
    if (directory == NULL || !views_may_write(directory) ||
        git_directories_hold(baseline->guarded, directory))
        return sweep.has_changed;

    g_autofd int fd = host_open(directory, O_PATH);
    sweep.has_changed |= disarm_directory(fd, directory, 0);
    sweep.has_changed |= disarm_indexes(directory);
    visit_all(&sweep, (SweptFolder){git_directory_common(directory), 0, true});
    return sweep.has_changed;
}

/* If its .git is no repository, git takes the checkout itself for one. */
bool
disarm_checkout(const Baseline *baseline, const char *top)
{
    g_autofd int fd = host_open(top, O_PATH | O_DIRECTORY);
    g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
    bool any = git_directory_is_one(fd, NULL) && !git_directories_hold(baseline->guarded, top) &&
               disarm_directory(fd, top, 0);
    return disarm_dot_git(baseline, dot_git, top) || any;
}
