#include "jail/guard/repositories.h"

#include <string.h>

#include "jail/fs/path.h"
#include "jail/gate/brief.h"
#include "jail/guard/git-config.h"
#include "jail/guard/git-directory.h"
#include "jail/guard/git-index.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/notable.h"
#include "jail/guard/report.h"
#include "jail/guard/rules.h"

#define REPOSITORIES_MAX 10000

typedef struct {
    char *top;       /* its checkout, or itself if it is bare */
    char *directory; /* its git directory, or NULL */
    char *powers;    /* what it could run at the start; NULL for a new one */
} Repository;

static const char *project;
static const char *main_directory;
static bool may_nest;
static GHashTable *repositories; /* by top */
static GSList *guarded;          /* git directories */

static void
note_what_config_runs(const char *directory, const char *top)
{
    g_auto(GStrv) paths = git_directory_list_sources(directory, top);
    for (char **path = paths; *path != NULL; path++)
        if (views_find(*path) != NULL)
            notable_add_path(*path);
}

static void
guard(const char *directory, const char *top)
{
    for (const GSList *item = guarded; item != NULL; item = item->next)
        if (path_is_within(directory, item->data))
            return;
    guarded = g_slist_prepend(guarded, g_strdup(directory));
    git_directory_lock(directory, top);
    note_what_config_runs(directory, top);
}

void
repositories_init(const GString *orders)
{
    project = brief_get(orders, ORDER_PROJECT);
    main_directory = brief_get(orders, ORDER_GIT_DIRECTORY);
    may_nest = brief_get(orders, ORDER_NESTING) != NULL;
    repositories = g_hash_table_new(g_str_hash, g_str_equal);

    if (main_directory == NULL)
        return;

    guard(main_directory, project);
    g_autofree char *config = g_build_filename(main_directory, "config", NULL);
    g_autoptr(GString) text = host_read(config, GIT_CONFIG_SIZE_MAX);
    const char *secret = text != NULL ? rules_judge_content("config", text->str, text->len) : NULL;
    if (secret != NULL)
        report_warning("%s holds %s, which the agent can read. Keep it in a credential helper.",
                       config, secret);
    for (const char *path = NULL; (path = brief_next(orders, ORDER_COVERED, path)) != NULL;)
        if (git_index_tracks_any(project, path))
            report_warning(
                "%s is denied, but git tracks it, so `git show` has it, and `git commit -a` may fail.",
                path);
}

/* All that decides what git would run there. The caller owns it. */
static char *
describe_powers(const Repository *repository, const char *directory)
{
    if (directory == NULL || views_find(directory) == NULL)
        return g_strdup(directory != NULL ? directory : "");
    return git_directory_describe(directory, repository->top);
}

static bool
lies_in_checkout(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *dot_git = g_build_filename(parent, ".git", NULL);
    return !g_str_equal(path, "/") && views_find(parent) != NULL &&
           (host_type(dot_git) != 0 || lies_in_checkout(parent));
}

/* The host's git goes into these by itself; and a folder of repositories is as many projects. */
static bool
deserves_locks(const char *top)
{
    g_autofree char *parent = g_path_get_dirname(top);
    const View *view = views_find(top);
    return g_str_equal(top, view->source) || git_index_tracks(top) ||
           (main_directory == NULL && g_str_equal(parent, project)) ||
           (may_nest && !lies_in_checkout(top));
}

void
repositories_note(const char *path, bool at_start)
{
    g_autofree char *top = g_path_get_dirname(path);
    bool is_bare = g_str_has_suffix(path, "/HEAD");
    if (is_bare && !at_start && g_str_equal(top, project))
        report_warning(
            "%s itself now looks like a git directory. Check it before you run git there.",
            project);
    if (g_hash_table_contains(repositories, top) || views_find(top) == NULL)
        return;
    if (g_hash_table_size(repositories) >= REPOSITORIES_MAX) {
        report_warning("there are too many repositories in %s to keep track of.", project);
        return;
    }

    Repository *repository = g_new0(Repository, 1);
    repository->top = g_steal_pointer(&top);
    repository->directory = is_bare ? g_strdup(repository->top) : git_directory_of(repository->top);
    g_hash_table_insert(repositories, repository->top, repository);
    if (!at_start)
        return;

    bool is_locked = deserves_locks(repository->top);
    if (is_locked) {
        if (!is_bare)
            kept_add(path, host_type(path) == S_IFDIR ? GUISE_PINNED : GUISE_LOCKED, NULL);
        if (repository->directory != NULL && views_find(repository->directory) != NULL)
            guard(repository->directory, repository->top);
    }
    repository->powers = describe_powers(repository, repository->directory);

    /* A submodule may lie in a folder that is not scanned. */
    g_auto(GStrv) submodules = is_locked ? git_index_list_submodules(repository->top) : NULL;
    for (char **submodule = submodules; submodule != NULL && *submodule != NULL; submodule++) {
        g_autofree char *dot_git = g_build_filename(*submodule, ".git", NULL);
        if (host_type(dot_git) != 0)
            repositories_note(dot_git, true);
    }
}

bool
repositories_heed(const char *folder, const char *name, bool is_folder)
{
    static const char *const names[] = {
        "commondir", "config", "config.worktree", "hooks", "modules", "worktrees", "HEAD", NULL};
    return is_folder || g_strv_contains(names, name) || g_str_has_suffix(folder, "/hooks") ||
           g_str_has_suffix(folder, "/worktrees") ||
           (strstr(folder, "/modules") != NULL && !g_str_has_suffix(name, ".lock"));
}

void
repositories_police(void)
{
    for (const GSList *item = guarded; item != NULL; item = item->next)
        git_directory_police(item->data);
}

/* A worktree has no config and no hooks of its own. */
static bool
is_worktree_of_guarded(const char *directory)
{
    g_autofree char *worktrees = directory != NULL ? g_path_get_dirname(directory) : NULL;
    g_autofree char *common = directory != NULL ? g_path_get_dirname(worktrees) : NULL;
    g_autofree char *pointer =
        directory != NULL ? g_build_filename(directory, "commondir", NULL) : NULL;
    return directory != NULL && g_str_has_suffix(worktrees, "/worktrees") &&
           g_slist_find_custom(guarded, common, (GCompareFunc)strcmp) != NULL &&
           host_type(pointer) == S_IFREG;
}

static void
report_one(void *top, void *value, void *unused)
{
    const Repository *repository = value;
    bool was_bare = g_strcmp0(repository->directory, top) == 0;
    g_autofree char *directory = git_directory_of(top);
    if (directory == NULL && was_bare && host_type(top) == S_IFDIR)
        directory = g_strdup(top);
    if (directory != NULL && git_directory_has_queued_commands(directory))
        report_warning(
            "a rebase is under way in %s, and going on with it runs commands. Check them with: git rebase --edit-todo",
            (const char *)top);
    if (directory == NULL || (repository->powers == NULL && is_worktree_of_guarded(directory)))
        return;

    g_autofree char *powers = describe_powers(repository, directory);
    if (repository->powers == NULL)
        report_warning(
            "%s is a new git repository, whose config and hooks the agent may have written. Check them before you run git in or above it.",
            (const char *)top);
    else if (!g_str_equal(powers, repository->powers))
        report_warning(
            "in %s, hooks or config keys that can run programs changed during the launch. Unless you did that, check them before you run git.",
            directory);
}

/* A new one may lie in a folder that is not watched, also below an older submodule. */
static void
note_new_submodules(void)
{
    g_autoptr(GList) known = g_hash_table_get_values(repositories);
    for (const GList *item = known; item != NULL; item = item->next) {
        const Repository *repository = item->data;
        g_auto(GStrv) submodules =
            repository->powers != NULL ? git_index_list_submodules(repository->top) : NULL;
        for (char **top = submodules; top != NULL && *top != NULL; top++) {
            g_autofree char *dot_git = g_build_filename(*top, ".git", NULL);
            if (host_type(dot_git) != 0)
                repositories_note(dot_git, false);
        }
    }
}

void
repositories_report(void)
{
    note_new_submodules();
    g_hash_table_foreach(repositories, report_one, NULL);
}
