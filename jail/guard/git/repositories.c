#include "jail/guard/git/repositories.h"

#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/git/fallback.h"
#include "jail/guard/git/index.h"
#include "jail/guard/git/needs.h"
#include "jail/guard/git/own.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define CHECKOUTS_MAX 10000

/* Each time, the user's git may have been quicker than the guard. */
#define LATE_DISARMINGS_MAX 10

/* One that the user's git goes into by itself. */
typedef struct {
    bool is_root;    /* otherwise it is a submodule of another */
    bool is_polled;  /* it may change with no event and no new stamp */
    unsigned round;  /* the last in which it was reached */
    char *directory; /* its git directory, or NULL */
    char *index;     /* what that one's index was when it was read */
    GStrv submodules;
    GStrv trees; /* see git_directory_list_trees; or NULL */
} Checkout;

static GRecMutex lock;
static Baseline baseline;
static Baseline start;        /* with only the user's directories as guarded */
static GPtrArray *found;      /* at the start */
static GHashTable *checkouts; /* by their tops */
static unsigned this_round = 1;
static bool is_started;

GRecMutexLocker *
repositories_lock(void)
{
    return g_rec_mutex_locker_new(&lock);
}

static void
checkout_free(void *data)
{
    Checkout *checkout = data;
    g_free(checkout->directory);
    g_free(checkout->index);
    g_strfreev(checkout->submodules);
    g_strfreev(checkout->trees);
    g_free(checkout);
}

/* By the clock that files are stamped by. */
void
repositories_init(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    baseline = (Baseline){now.tv_sec * (gint64)1000000000 + now.tv_nsec, git_directories_guarded(),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    found = g_ptr_array_new_with_free_func(g_free);
    checkouts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, checkout_free);
    git_sources_init();

    for (const char **path = guard_conf.covered; *path != NULL; path++)
        if (git_index_tracks_any(guard_conf.project, *path))
            report_warning(
                "%s is denied, but git tracks it, so `git show` has it, and `git commit -a` may fail.",
                *path);
}

static Checkout *
checkout_of(const char *top)
{
    if (!g_hash_table_contains(checkouts, top)) {
        if (g_hash_table_size(checkouts) == CHECKOUTS_MAX)
            report_fatal("there are more than %d submodules and worktrees to protect in %s",
                         CHECKOUTS_MAX, guard_conf.project);
        g_hash_table_insert(checkouts, g_strdup(top), g_new0(Checkout, 1));
    }
    return g_hash_table_lookup(checkouts, top);
}

static bool
is_guarded(const char *directory)
{
    return git_directories_hold(baseline.guarded, directory) || git_fallback_covers(directory);
}

static void
know(const char *path)
{
    struct statx status;
    if (host_stat(path, &status))
        g_hash_table_add(baseline.known, host_identify(&status));
}

static void
report_needs(const char *directory, const char *top)
{
    if (!calls_can_be_served() && guard_conf.launch_dir != NULL)
        git_needs_report(directory, top);
}

/* Whether it is the git directory of a worktree, in the repository that has that. */
static bool
belongs_to_worktree(const char *directory)
{
    g_autofree char *parent = g_path_get_dirname(directory);
    g_autofd int common = host_open_parent(parent);
    return g_str_has_suffix(parent, "/worktrees") && git_directory_is_linked(directory) &&
           git_directory_is_one(common, NULL);
}

/* The user's own, which cannot be moved or removed if it @is_fixed. A worktree's is guarded with
 * its repository, whichever was found first. */
static void
guard_existing(const char *top, const char *directory, bool is_fixed)
{
    const View *view = directory != NULL ? views_find(directory) : NULL;
    if (view == NULL || host_is_empty(directory))
        return;
    report_needs(directory, top);
    git_sources_note(directory, top);
    if (belongs_to_worktree(directory) && !is_guarded(directory)) {
        g_autofree char *common = git_directory_common(directory);
        guard_existing(top, common, is_fixed);
    }
    if (is_guarded(directory))
        return;

    if (is_fixed && views_may_write(directory))
        protected_add(directory, MOUNT_KIND_PINNED, view);
    know(directory);
    if (calls_can_be_served())
        git_directory_guard(directory, is_fixed ? GIT_FIXED : GIT_REMOVABLE);
    else if (is_fixed && views_may_write(directory) && guard_conf.launch_dir != NULL)
        git_fallback_add(directory);
    git_sources_cover_all(directory);
}

/* git rewrites and removes a submodule's pointer. A lock would not hold there anyway, since the
 * folder can be moved. */
static void
guard_existing_checkout(const char *top)
{
    g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
    g_autofree char *directory = git_directory_of(top);
    know(dot_git);
    if (directory != NULL && !g_str_equal(directory, dot_git) &&
        (checkout_of(top)->is_root || !calls_can_be_served()))
        protected_add(dot_git, MOUNT_KIND_LOCKED, NULL);
    if (g_strcmp0(directory, guard_conf.git_directory) != 0)
        guard_existing(top, directory, true);
}

static void
read_submodules(Checkout *checkout, const char *top)
{
    g_autofree char *file = g_build_filename(checkout->directory, "index", NULL);
    g_autofree char *index = autorun_stamp(file);
    if (!checkout->is_polled && checkout->submodules != NULL &&
        g_strcmp0(index, checkout->index) == 0)
        return;
    g_free(checkout->index);
    g_strfreev(checkout->submodules);
    checkout->index = g_steal_pointer(&index);
    checkout->submodules = git_index_list_submodules(top, checkout->is_polled);
}

/* A new mount can fail a call that is under way, so a repository that is harmless so far is guarded
 * only @in_call: while the Jail waits. It is disarmed once more when it can no longer change. */
static bool
secure(const char *top, bool in_call)
{
    g_autofree char *named = git_directory_of(top);
    bool was_armed =
        (named == NULL || !git_fallback_covers(named)) && disarm_checkout(&baseline, top);
    g_autofree char *directory = git_directory_of(top);
    if (directory == NULL || !views_may_write(directory) || git_fallback_covers(directory) ||
        git_directories_hold(start.guarded, directory))
        return was_armed;

    /* What the Jail had before it was guarded, even as its working directory, it can still write.
     * Through a hard link or a mapping, that goes unheard. */
    checkout_of(top)->is_polled = true;
    g_autofree char *common = git_directory_common(directory);
    if (is_guarded(directory)) {
        was_armed |= disarm_indexes(directory);
        return disarm_repository(common, 0) || was_armed;
    }

    g_autofree char *hooks = g_build_filename(directory, "hooks", NULL);
    watch_with_parents(hooks, WATCH_GIT);
    if (!calls_can_be_served() || (!in_call && !was_armed))
        return was_armed;
    g_autoptr(GHashTable) none = g_hash_table_new(g_str_hash, g_str_equal);
    git_directory_guard(common, GIT_NEW);
    return disarm_checkout(&(Baseline){baseline.since, none, baseline.known}, top) || was_armed;
}

static bool enter(const char *top, bool in_call);

/* The submodule @name of the checkout @top, wherever git may take its files to be. */
static bool
enter_submodule(const char *top, const char *name, bool in_call)
{
    g_autofree char *usual = g_build_filename(top, name, NULL);
    bool was_armed = enter(usual, in_call);
    for (char **tree = checkout_of(top)->trees; tree != NULL && *tree != NULL; tree++) {
        g_autofree char *other = g_build_filename(*tree, name, NULL);
        was_armed |= enter(other, in_call);
    }
    return was_armed;
}

/* Returns whether anything had to be disarmed. */
static bool
enter(const char *top, bool in_call)
{
    Checkout *checkout = views_may_write(top) ? checkout_of(top) : NULL;
    if (checkout == NULL || checkout->round == this_round)
        return false;

    checkout->round = this_round;
    watch_with_parents(top, WATCH_GIT);
    if (!is_started)
        guard_existing_checkout(top);
    bool was_armed = is_started && secure(top, in_call);

    g_free(checkout->directory);
    checkout->directory = git_directory_of(top);
    if (checkout->directory == NULL)
        return was_armed;
    watch_path(checkout->directory, WATCH_GIT);
    g_strfreev(checkout->trees);
    checkout->trees = git_directory_list_trees(checkout->directory, top);
    read_submodules(checkout, top);
    for (char **submodule = checkout->submodules; *submodule != NULL; submodule++)
        was_armed |= enter_submodule(top, *submodule + strlen(top), in_call);
    return was_armed;
}

static bool
lies_in_checkout(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *dot_git = g_build_filename(parent, ".git", NULL);
    return !g_str_equal(path, "/") && views_find(parent) != NULL &&
           (host_type(dot_git) != 0 || lies_in_checkout(parent));
}

/* A folder of repositories is as many projects. */
static bool
is_a_project(const char *top)
{
    g_autofree char *parent = g_path_get_dirname(top);
    return g_str_equal(top, views_find(top)->source) ||
           (guard_conf.git_directory == NULL && g_str_equal(parent, guard_conf.project)) ||
           (guard_conf.may_nest && !lies_in_checkout(top));
}

/* The user works in the worktrees of a guarded repository too, and they stay removable. */
static void
note_worktree(const char *top)
{
    g_autofree char *directory = git_directory_of(top);
    g_autofree char *parent = directory != NULL ? g_path_get_dirname(directory) : NULL;
    if (parent != NULL && g_str_has_suffix(parent, "/worktrees") && is_guarded(directory)) {
        checkout_of(top)->is_root = true;
        enter(top, false);
    }
}

void
repositories_note(const char *path, bool at_start)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    g_autofree char *top = g_path_get_dirname(path);
    bool is_given = g_str_equal(top, guard_conf.project) && g_str_has_suffix(path, "/.git") &&
                    guard_conf.git_directory != NULL;
    if (views_find(top) == NULL || is_given)
        return;
    if (at_start)
        g_ptr_array_add(found, g_strdup(path));
    else if (is_started)
        note_worktree(top);
}

/* A bare repository among the project's files may be a test's fixture, which git itself rewrites.
 * A project that is a bare repository may have its worktrees in it. */
static void
protect_found(const char *path, bool projects_only)
{
    g_autofree char *top = g_path_get_dirname(path);
    bool is_bare = g_str_has_suffix(path, "/HEAD");
    g_autofree char *directory = is_bare ? g_strdup(top) : git_directory_of(top);
    g_autofd int fd = is_bare ? host_open(top, O_PATH) : -1;
    if (is_a_project(top) != projects_only || (is_bare && !git_directory_is_one(fd, NULL)))
        return;

    know(is_bare ? top : path);
    g_autofree char *open_part = g_build_filename(guard_conf.project, GIT_OPEN_PART, NULL);
    if (!is_bare && path_is_within(top, guard_conf.project) && is_guarded(guard_conf.project) &&
        !views_thaw(top, open_part))
        report_failure("open", top);
    if (projects_only && !is_bare && views_may_write(top)) {
        checkout_of(top)->is_root = true;
        enter(top, false);
    } else if (projects_only || !is_bare) {
        guard_existing(top, directory, projects_only);
    } else {
        report_needs(top, top);
        git_sources_cover_includes(top);
        git_sources_cover_all(top);
    }
}

static const Baseline *
protect_all_found(void)
{
    static unsigned noted; /* a grant only adds to them */
    for (; guard_conf.covered[noted] != NULL; noted++)
        baseline_note_covered(&baseline, guard_conf.covered[noted]);
    for (unsigned i = 0; i < found->len; i++)
        protect_found(found->pdata[i], true);
    checkout_of(guard_conf.project)->is_root = true;
    enter(guard_conf.project, false);
    for (unsigned i = 0; i < found->len; i++)
        protect_found(found->pdata[i], false);

    GHashTableIter iter;
    void *identity, *directory;
    for (g_hash_table_iter_init(&iter, baseline.guarded);
         g_hash_table_iter_next(&iter, &identity, &directory);)
        if (((const GitDirectory *)directory)->origin != GIT_NEW)
            g_hash_table_add(start.guarded, g_strdup(identity));

    is_started = guard_conf.launch_dir != NULL;
    if (is_started)
        protected_restore();
    for (unsigned i = 0; i < found->len; i++)
        repositories_note(found->pdata[i], false);
    g_ptr_array_set_size(found, 0);
    return &start;
}

const Baseline *
repositories_protect(void)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    start = baseline;
    start.guarded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    git_own_apply_global();
    git_sources_lock_global();
    guard_existing(guard_conf.project, guard_conf.git_directory, true);
    return protect_all_found();
}

static gboolean
lies_in(void *top, void *checkout, void *tree)
{
    return path_is_within(top, tree);
}

void
repositories_forget(const char *tree)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    g_hash_table_foreach_remove(checkouts, lies_in, (void *)tree);
    git_fallback_forget(tree);
}

/* The check enters each known checkout in this round. So none of those is entered again below,
 * where what the Jail has made in it would pass for the user's. */
const Baseline *
repositories_protect_added(void)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    repositories_check();
    is_started = false;
    git_sources_lock_global();
    return protect_all_found();
}

bool
repositories_need_check(const Change *change)
{
    static const char *const names[] = {".git",  "HEAD", "commondir",       "config",  "hooks",
                                        "index", "refs", "config.worktree", "objects", NULL};
    return (change->events & IN_ISDIR) || g_strv_contains(names, change->name) ||
           g_str_has_suffix(change->folder, "/hooks") || git_sources_need_check(change->name);
}

static gboolean
is_polled(void *top, void *checkout, void *unused)
{
    return ((const Checkout *)checkout)->is_polled;
}

bool
repositories_need_polling(void)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    return g_hash_table_find(checkouts, is_polled, NULL) != NULL;
}

static gboolean
is_left_behind(void *top, void *checkout, void *unused)
{
    return ((const Checkout *)checkout)->round != this_round;
}

void
repositories_check(void)
{
    static unsigned late_disarmings;
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    bool was_armed = git_sources_check();
    git_directories_restore();
    was_armed |= git_fallback_check(baseline.since);

    this_round++;
    g_autoptr(GList) tops = g_hash_table_get_keys(checkouts);
    for (const GList *item = tops; item != NULL; item = item->next)
        if (checkout_of(item->data)->is_root)
            was_armed |= enter(item->data, false);
    g_hash_table_foreach_remove(checkouts, is_left_behind, NULL);

    if (was_armed && ++late_disarmings > LATE_DISARMINGS_MAX)
        report_fatal(
            "the Jail keeps making repositories in %s that would have your git run a program",
            guard_conf.project);
}

/* The tops of the checkouts that use the git @directory. The caller owns them. */
static GStrv
list_checkouts(const char *directory)
{
    g_autoptr(GStrvBuilder) tops = g_strv_builder_new();
    GHashTableIter iter;
    void *top, *checkout;
    for (g_hash_table_iter_init(&iter, checkouts);
         g_hash_table_iter_next(&iter, &top, &checkout);) {
        g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
        if (g_strcmp0(((const Checkout *)checkout)->directory, directory) == 0 ||
            g_str_equal(dot_git, directory))
            g_strv_builder_add(tops, top);
    }
    return g_strv_builder_end(tops);
}

char *
repositories_enter_submodules(const char *directory, const GPtrArray *names)
{
    g_auto(GStrv) tops = list_checkouts(directory);
    for (char **top = tops; *top != NULL; top++)
        for (unsigned i = 0; i < names->len; i++)
            enter_submodule(*top, names->pdata[i], true);
    if (*tops != NULL)
        return g_strdup(*tops);
    return g_str_has_suffix(directory, "/.git") ? g_path_get_dirname(directory) : NULL;
}

/* What is about to become a checkout's repository is disarmed where it is now. */
static void
prepare_rename(const JailCall *call)
{
    g_autofree char *from = views_trace(call->source.folder, call->source.name);
    g_autofree char *to = views_trace(call->target.folder, call->target.name);
    GHashTableIter iter;
    void *top;
    for (g_hash_table_iter_init(&iter, checkouts);
         from != NULL && to != NULL && g_hash_table_iter_next(&iter, &top, NULL);) {
        g_autofree char *dot_git = g_build_filename(top, ".git", NULL);
        g_autofree char *coming =
            path_is_within(dot_git, to) ? g_strconcat(from, dot_git + strlen(to), NULL) : NULL;
        if (coming != NULL)
            disarm_dot_git(&baseline, coming, top);
    }
}

/* git has begun to use a new repository, or something is about to change its config. */
static bool
guard_if_entered(const JailCall *call)
{
    g_autofree char *directory = views_trace(call->target.folder, NULL);
    g_auto(GStrv) tops = directory != NULL ? list_checkouts(directory) : NULL;
    unsigned count = g_hash_table_size(baseline.guarded);
    if (tops != NULL && *tops != NULL)
        secure(*tops, true);
    return g_hash_table_size(baseline.guarded) > count;
}

bool
repositories_prepare(const JailCall *call)
{
    static const char *const checked[] = {"HEAD", "config", "index", NULL};
    struct statx status;
    const CallTarget *subject = call->kind == CALL_RENAME ? &call->source : &call->target;
    bool is_checked = (call->kind == CALL_RENAME || call->kind == CALL_OPEN) &&
                      g_strv_contains(checked, call->target.name);
    if ((call->kind != CALL_RENAME && call->kind != CALL_RMDIR && !is_checked) ||
        !host_stat_below(subject->folder, subject->name, &status) ||
        !(is_checked || S_ISDIR(status.stx_mode) || g_str_equal(call->target.name, ".git")))
        return false;

    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = repositories_lock();
    const GitDirectory *guarded = call->kind == CALL_RMDIR ? git_directory_find(&status) : NULL;
    if (guarded != NULL && guarded->is_half_removed) {
        git_hooks_remove_last(guarded->path, subject);
        if (views_release(subject->folder, subject->name))
            git_directory_forget(&status);
    }
    if (call->kind == CALL_RENAME && !is_checked)
        prepare_rename(call);
    return is_checked && guard_if_entered(call);
}
