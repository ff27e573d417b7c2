#include "jail/guard/git/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/guard/watch.h"
#include "jail/policy/git/config.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define DEPTH_MAX 32

char *
git_directory_named(const char *dot_git)
{
    unsigned type = host_type(dot_git);
    if (type != S_IFREG)
        return type == S_IFDIR   ? g_strdup(dot_git)
               : type == S_IFLNK ? host_read_link(dot_git)
                                 : NULL;

    g_autoptr(GString) text = host_read(dot_git, PATH_MAX);
    if (text == NULL || !g_str_has_prefix(text->str, "gitdir: "))
        return NULL;
    g_autofree char *top = g_path_get_dirname(dot_git);
    return g_canonicalize_filename(g_strchomp(text->str + strlen("gitdir: ")), top);
}

char *
git_directory_of(const char *top)
{
    g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
    return git_directory_named(dot_git);
}

char *
git_directory_back(int folder, const char *path)
{
    g_autoptr(GString) text = host_read_below(folder, "gitdir", GIT_POINTER_SIZE_MAX);
    return text != NULL ? g_canonicalize_filename(g_strchomp(text->str), path) : NULL;
}

static bool
has(int folder, const char *name, const char *extra)
{
    return g_strcmp0(name, extra) == 0 || host_stat_below(folder, name, &(struct statx){0});
}

bool
git_directory_is_one(int folder, const char *extra)
{
    return has(folder, "HEAD", extra) &&
           ((has(folder, "objects", extra) && has(folder, "refs", extra)) ||
            has(folder, "commondir", extra));
}

/* With any commondir, git ignores core.worktree and core.bare, and would lock a reftable twice. */
bool
git_directory_suits_placeholder(const char *directory)
{
    g_autofree char *config = g_build_filename(directory, "config", NULL);
    g_autofree char *real = path_real(config);
    g_autoptr(GPtrArray) entries = git_config_read(real);
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        if (git_entry_is(entry, "core", "worktree") ||
            (git_entry_is(entry, "core", "bare") && g_strcmp0(entry->value, "false") != 0) ||
            (git_entry_is(entry, "extensions", "refstorage") &&
             g_strcmp0(entry->value, "files") != 0))
            return false;
    }
    return entries != NULL && g_str_has_suffix(directory, "/.git");
}

bool
git_directory_has_placeholder(int folder, const char *path)
{
    g_autoptr(GString) text = host_read_below(folder, "commondir", strlen(GIT_SELF));
    return text != NULL && g_str_equal(text->str, GIT_SELF) && g_str_has_suffix(path, "/.git");
}

bool
git_directory_is_linked(const char *path)
{
    g_autofd int folder = host_open(path, O_PATH);
    return has(folder, "commondir", NULL) && !git_directory_has_placeholder(folder, path);
}

char *
git_directory_follow(const char *said, const char *from, bool may_dangle)
{
    const char *rest = said;
    while (g_str_has_prefix(rest, "../"))
        rest += strlen("../");
    g_autofree char *folder = g_canonicalize_filename(said, from);
    unsigned type = host_type(folder);
    bool is_plain = type == S_IFDIR || (type == 0 && errno == ENOENT && may_dangle);
    return is_plain && (strstr(rest, "..") == NULL || g_str_equal(rest, ".."))
               ? g_steal_pointer(&folder)
               : NULL;
}

GStrv
git_directory_list_trees(const char *directory, const char *top)
{
    static const char *const names[] = {"config", "config.worktree", "../../config"};
    g_autoptr(GStrvBuilder) trees = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names) - !git_directory_is_linked(directory); i++) {
        g_autofree char *path = g_canonicalize_filename(names[i], directory);
        g_autoptr(GPtrArray) entries = git_config_read(path);
        for (unsigned j = 0; entries != NULL && j < entries->len; j++) {
            const GitEntry *entry = entries->pdata[j];
            g_autofree char *tree = git_entry_is(entry, "core", "worktree") && entry->value != NULL
                                        ? g_canonicalize_filename(entry->value, directory)
                                        : NULL;
            if (tree != NULL && !g_str_equal(tree, top))
                g_strv_builder_add(trees, tree);
        }
    }
    return g_strv_builder_end(trees);
}

static void
git_directory_free(void *data)
{
    GitDirectory *directory = data;
    g_clear_fd(&directory->fd, NULL);
    g_free(directory->path);
    g_free(directory);
}

GHashTable *
git_directories_guarded(void)
{
    static GHashTable *guarded;
    if (guarded == NULL)
        guarded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, git_directory_free);
    return guarded;
}

GitDirectory *
git_directory_find(const struct statx *status)
{
    g_autofree char *identity = host_identify(status);
    return g_hash_table_lookup(git_directories_guarded(), identity);
}

void
git_directory_forget(const struct statx *status)
{
    g_autofree char *identity = host_identify(status);
    g_hash_table_remove(git_directories_guarded(), identity);
}

bool
identities_have(GHashTable *identities, const struct statx *status)
{
    g_autofree char *identity = host_identify(status);
    return identities != NULL && g_hash_table_contains(identities, identity);
}

bool
git_directories_hold(GHashTable *identities, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (; views_may_write(folder) && *folder != '\0'; *strrchr(folder, '/') = '\0') {
        struct statx status;
        g_autofd int fd = host_open(folder, O_PATH);
        if (host_stat_below(fd, "", &status) && identities_have(identities, &status))
            return true;
        if (has(fd, ".git", NULL) || g_str_has_suffix(folder, "/" GIT_OPEN_PART) ||
            g_str_has_suffix(folder, "/" GUARD_WORKTREES))
            break;
    }
    return false;
}

static void
freeze(GitDirectory *directory)
{
    g_autofd int fd = -1;
    g_autofree char *open_part = g_build_filename(directory->path, GIT_OPEN_PART, NULL);
    g_autofree char *worktrees = g_build_filename(directory->path, GUARD_WORKTREES, NULL);
    if (!views_freeze(directory->path, GIT_OPEN_PART, &fd) || !views_thaw(worktrees, open_part))
        report_failure("protect", directory->path);
    if (fd < 0)
        return;
    g_clear_fd(&directory->fd, NULL);
    directory->fd = g_steal_fd(&fd);
}

void
git_directory_guard(const char *path, GitOrigin origin)
{
    struct statx status;
    GHashTable *guarded = git_directories_guarded();
    if (!views_may_write(path) || git_directories_hold(guarded, path) ||
        !host_stat(path, &status) || !S_ISDIR(status.stx_mode))
        return;
    if (g_hash_table_size(guarded) == GIT_DIRECTORIES_MAX)
        report_fatal(
            "there are more than %d git repositories to protect. Launch in a smaller folder",
            GIT_DIRECTORIES_MAX);

    GitDirectory *directory = g_new(GitDirectory, 1);
    *directory = (GitDirectory){g_strdup(path), -1, origin};
    freeze(directory);

    /* Should the Jail have swapped it meanwhile, it is the one that was frozen that counts. */
    if (directory->fd >= 0)
        host_stat_below(directory->fd, "", &status);
    g_hash_table_insert(guarded, host_identify(&status), directory);
}

static void
restore(void *identity, void *value, void *unused)
{
    struct statx status;
    GitDirectory *directory = value;
    if (host_stat(directory->path, &status) && git_directory_find(&status) == directory)
        freeze(directory);
}

void
git_directories_restore(void)
{
    g_hash_table_foreach(git_directories_guarded(), restore, NULL);
}

bool
git_worktree_is_foreign(int folder, const char *path, bool *is_project)
{
    g_autofree char *dot_git = git_directory_back(folder, path);
    if (dot_git == NULL)
        return true;

    g_autofree char *checkout = g_path_get_dirname(dot_git);
    const View *view = views_find(checkout);
    *is_project = view != NULL && g_str_equal(view->source, checkout);
    return !views_may_write(checkout);
}

/* A submodule's name may have slashes. */
static void
list_below(GPtrArray *all, const char *path, bool is_list, int depth)
{
    g_autoptr(DIR) entries = depth < DEPTH_MAX ? host_list(path) : NULL;
    if (entries == NULL)
        return;

    watch_folder(dirfd(entries), path, WATCH_GIT);
    is_list &= !has(dirfd(entries), "HEAD", NULL);
    if (!is_list)
        g_ptr_array_add(all, g_strdup(path));
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        bool leads_on = is_list || g_str_equal(entry->d_name, "modules") ||
                        g_str_equal(entry->d_name, "worktrees");
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (entry->d_type == DT_DIR && leads_on)
            list_below(all, below, true, depth + 1);
    }
}

GPtrArray *
git_directory_list(const char *path)
{
    GPtrArray *all = g_ptr_array_new_with_free_func(g_free);
    list_below(all, path, false, 0);
    return all;
}

char *
git_directory_common(const char *directory)
{
    return g_canonicalize_filename(git_directory_is_linked(directory) ? "../.." : ".", directory);
}
