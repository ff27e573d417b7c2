#include "jail/guard/git-directory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/fs/path.h"
#include "jail/guard/git-index.h"
#include "jail/guard/git-keys.h"
#include "jail/guard/host.h"
#include "jail/guard/kept.h"
#include "jail/guard/report.h"
#include "jail/guard/watch.h"

#define ASIDE ".undone"
#define COMMON "../..\n" /* what a worktree's commondir says */
#define POINTER_SIZE_MAX 4096

static GHashTable *locked; /* a config's or a hooks folder's path, to the checkout that it is for */

static bool
is_in_view(const char *path)
{
    return views_find(path) != NULL;
}

/* No file is an empty one. */
static GPtrArray *
read_config(const char *path)
{
    g_autoptr(GString) text = host_read(path, GIT_CONFIG_SIZE_MAX);
    if (text == NULL)
        return errno == ENOENT ? git_config_parse("", 0) : NULL;
    return git_config_parse(text->str, text->len);
}

static void
append_powers(GString *text, const GPtrArray *entries, const char *top)
{
    for (unsigned i = 0; i < entries->len; i++)
        if (!git_key_is_harmless(entries->pdata[i], top, is_in_view))
            git_config_append(text, entries->pdata[i]);
}

static void
append_dangling(GString *text, const GPtrArray *entries)
{
    for (unsigned i = 0; i < entries->len; i++)
        if (git_key_dangles(entries->pdata[i], entries))
            git_config_append(text, entries->pdata[i]);
}

/* Calls @visit for the git directory of each submodule below @folder. A name may have slashes. */
static void
for_each_module(const char *folder, int depth, void (*visit)(const char *, void *, int), void *data)
{
    g_autoptr(DIR) entries = depth < GIT_DIRECTORY_DEPTH_MAX ? host_list(folder) : NULL;
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *head = g_build_filename(path, "HEAD", NULL);
        if (entry->d_type == DT_DIR && host_type(head) != 0)
            visit(path, data, depth + 1);
        else if (entry->d_type == DT_DIR)
            for_each_module(path, depth + 1, visit, data);
    }
}

static void
lock_if_present(const char *directory, const char *name, const char *top)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    const View *view = views_find(path);
    if (view == NULL || host_type(path) == 0)
        return;
    kept_add(path, GUISE_LOCKED, view->source);
    g_hash_table_insert(locked, g_steal_pointer(&path), (void *)g_intern_string(top));
}

/* Those that lie in the Jail's sight stay removable, and are policed. */
static bool
is_hosts_worktree(const char *directory, const char *top)
{
    g_autofree char *path = g_build_filename(directory, "gitdir", NULL);
    g_autoptr(GString) text = host_read(path, POINTER_SIZE_MAX);
    g_autofree char *dot_git =
        text != NULL ? g_canonicalize_filename(g_strchomp(text->str), directory) : NULL;
    g_autofree char *checkout = text != NULL ? g_path_get_dirname(dot_git) : NULL;
    return text != NULL && (!is_in_view(checkout) || g_str_equal(checkout, top));
}

static void
lock(const char *directory, void *top, int depth)
{
    static const char *const own[] = {"config", "config.worktree", "hooks"};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        lock_if_present(directory, own[i], top);

    g_autofree char *folder = g_build_filename(directory, "worktrees", NULL);
    g_autoptr(DIR) worktrees = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(worktrees)) != NULL;) {
        g_autofree char *worktree = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *modules = g_build_filename(worktree, "modules", NULL);
        lock_if_present(worktree, "config.worktree", top);
        if (is_hosts_worktree(worktree, top)) {
            /* To git in the Jail its checkout is gone, and it would prune these. */
            g_autofree char *in_use = git_directory_of(top);
            if (g_strcmp0(in_use, worktree) != 0) {
                lock_if_present(worktree, "HEAD", top);
                lock_if_present(worktree, "index", top);
            }
            lock_if_present(worktree, "commondir", top);
            lock_if_present(worktree, "gitdir", top);
            for_each_module(modules, depth, lock, top);
        }
    }
    g_autofree char *modules = g_build_filename(directory, "modules", NULL);
    for_each_module(modules, depth, lock, top);
}

void
git_directory_lock(const char *directory, const char *top)
{
    if (locked == NULL)
        locked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    lock(directory, (void *)top, 0);
}

static void
tell_undone(const char *path, bool done, const char *how)
{
    if (done)
        report_warning("%s would have given your git another config or a hook. It was %s.", path,
                       how);
    else if (errno != ENOENT)
        report_warning(
            "%s may give your git another config or a hook, and could not be undone: %m. Remove it.",
            path);
}

/* Not removed, since it may be the user's. */
static void
set_aside(const char *path)
{
    if (!g_str_has_suffix(path, ASIDE))
        tell_undone(path, host_set_aside(path, ASIDE), "renamed to end in " ASIDE);
}

static bool
is_fit_for_new(const GitEntry *entry, const char *directory)
{
    if (git_entry_is(entry, "core", "worktree") && entry->subsection == NULL &&
        entry->value != NULL) {
        g_autofree char *checkout = g_canonicalize_filename(entry->value, directory);
        return is_in_view(checkout) && strstr(checkout, "/.git") == NULL;
    }
    return git_key_is_initial(entry) || git_key_is_harmless(entry, directory, is_in_view);
}

static void
police_config(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    if (g_hash_table_contains(locked, path) || host_type(path) == 0)
        return;

    g_autoptr(GPtrArray) entries = read_config(path);
    g_autoptr(GString) fit = g_string_new(NULL);
    bool is_whole = entries != NULL;
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        if (is_fit_for_new(entries->pdata[i], directory) &&
            !git_key_dangles(entries->pdata[i], entries))
            git_config_append(fit, entries->pdata[i]);
        else
            is_whole = false;
    }
    if (is_whole)
        return;

    set_aside(path);
    g_autofd int fd = fit->len > 0 ? host_open(path, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (fd >= 0)
        host_overwrite(path, fit);
}

/* Whether @path is a folder to go on with. A link there would lead git out of sight. */
static bool
police_folder(const char *path)
{
    unsigned type = host_type(path);
    if (type == S_IFLNK)
        set_aside(path);
    if (type == S_IFDIR)
        watch_path(path, WATCH_GIT);
    return type == S_IFDIR;
}

/* A container can leave a folder that git may pass through, and the guard may not list. */
static DIR *
police_and_list(const char *path)
{
    if (!police_folder(path))
        return NULL;
    DIR *entries = host_list(path);
    if (entries == NULL && errno == EACCES)
        report_warning("%s cannot be checked, and may give your git a config or a hook. Remove it.",
                       path);
    return entries;
}

static void
police_hooks(const char *directory)
{
    g_autofree char *folder = g_build_filename(directory, "hooks", NULL);
    g_autoptr(DIR) hooks = g_hash_table_contains(locked, folder) ? NULL : police_and_list(folder);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (!g_str_has_suffix(path, ".sample"))
            set_aside(path);
    }
}

static void police(const char *directory, int depth);

static void
police_modules(const char *folder, int depth)
{
    if (depth == GIT_DIRECTORY_DEPTH_MAX && host_type(folder) != 0)
        report_warning("%s is nested too deeply to be checked. Remove it.", folder);
    g_autoptr(DIR) entries = depth < GIT_DIRECTORY_DEPTH_MAX ? police_and_list(folder) : NULL;
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *head = g_build_filename(path, "HEAD", NULL);
        if (!police_folder(path))
            continue;
        if (host_type(head) != 0)
            police(path, depth + 1);
        else if (!g_str_equal(entry->d_name, "objects"))
            police_modules(path, depth + 1);
    }
}

/* Without a commondir it would be a repository of its own. git makes the file before it fills it.
 */
static void
police_worktree(const char *directory, int depth)
{
    g_autofree char *path = g_build_filename(directory, "commondir", NULL);
    g_autoptr(GString) text = host_read(path, POINTER_SIZE_MAX);

    g_autofree char *expected = g_canonicalize_filename("../..", directory);
    bool is_fit = text != NULL ? text->len == 0 || g_str_equal(text->str, COMMON) ||
                                     g_str_equal(g_strchomp(text->str), expected)
                               : host_type(path) == 0;
    if (!is_fit) {
        g_autoptr(GString) right = g_string_new(COMMON);
        g_autofd int fd = host_remove(path) || host_set_aside(path, ASIDE)
                              ? host_open(path, O_WRONLY | O_CREAT | O_EXCL)
                              : -1;
        tell_undone(path, fd >= 0 && host_overwrite(path, right), "put right");
    }

    g_autofree char *modules = g_build_filename(directory, "modules", NULL);
    police_config(directory, "config");
    police_config(directory, "config.worktree");
    police_hooks(directory);
    police_modules(modules, depth);
}

static void
police(const char *directory, int depth)
{
    watch_path(directory, WATCH_GIT);
    g_autofree char *commondir = g_build_filename(directory, "commondir", NULL);
    if (host_type(commondir) != 0)
        tell_undone(commondir, host_remove(commondir) || host_set_aside(commondir, ASIDE),
                    "removed");
    police_config(directory, "config");
    police_config(directory, "config.worktree");
    police_hooks(directory);

    g_autofree char *folder = g_build_filename(directory, "worktrees", NULL);
    g_autoptr(DIR) worktrees = police_and_list(folder);
    for (const struct dirent *entry; (entry = host_next(worktrees)) != NULL;) {
        g_autofree char *worktree = g_build_filename(folder, entry->d_name, NULL);
        if (police_folder(worktree))
            police_worktree(worktree, depth);
    }
    g_autofree char *modules = g_build_filename(directory, "modules", NULL);
    police_modules(modules, depth);
}

void
git_directory_police(const char *directory)
{
    police(directory, 0);
}

static void
describe_hooks(GString *text, const char *directory)
{
    g_autofree char *folder = g_build_filename(directory, "hooks", NULL);
    g_autoptr(DIR) hooks = host_list(folder);
    g_string_append_printf(text, "%d\n", host_type(folder) == S_IFLNK);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        struct statx status;
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (!g_str_has_suffix(path, ".sample") && !g_str_has_suffix(path, ASIDE) &&
            host_stat(path, &status))
            g_string_append_printf(text, "%s %" G_GINT64_FORMAT "\n", entry->d_name,
                                   host_nanoseconds(status.stx_ctime));
    }
}

char *
git_directory_describe(const char *directory, const char *top)
{
    GString *text = g_string_new(directory);
    g_autofree char *pointer = g_build_filename(directory, "commondir", NULL);
    g_autoptr(GString) said = host_read(pointer, POINTER_SIZE_MAX);
    g_autofree char *common =
        g_canonicalize_filename(said != NULL ? g_strchomp(said->str) : ".", directory);
    g_string_append_printf(text, "\n%s %u\n", common, host_type(pointer));

    g_autofree char *shared = g_build_filename(common, "config", NULL);
    g_autofree char *own = g_build_filename(directory, "config.worktree", NULL);
    const char *const files[] = {shared, own};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(GPtrArray) entries = read_config(files[i]);
        if (entries != NULL) {
            append_powers(text, entries, top);
            append_dangling(text, entries);
        } else
            g_string_append(text, "unreadable\n");
    }
    describe_hooks(text, common);
    return g_string_free(text, FALSE);
}

bool
git_directory_has_queued_commands(const char *directory)
{
    g_autofree char *folder = g_build_filename(directory, "rebase-merge", NULL);
    g_autofree char *path = g_build_filename(folder, "git-rebase-todo", NULL);
    g_autoptr(GString) todo = host_read(path, GIT_CONFIG_SIZE_MAX);
    if (todo == NULL)
        return host_type(folder) == S_IFLNK || host_type(path) != 0;
    return strlen(todo->str) != todo->len ||
           g_regex_match_simple("^\\s*(x|exec)\\s", todo->str, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

GStrv
git_directory_list_sources(const char *directory, const char *top)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autofree char *config = g_build_filename(directory, "config", NULL);
    g_autoptr(GPtrArray) entries = read_config(config);
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        bool includes =
            git_entry_is(entry, "include", "path") || git_entry_is(entry, "includeif", "path");
        g_autofree char *path =
            entry->value != NULL && (includes || git_entry_is(entry, "core", "hookspath"))
                ? g_canonicalize_filename(entry->value, includes ? directory : top)
                : NULL;
        if (path != NULL)
            g_strv_builder_add(paths, path);
    }

    g_autofree char *folder = g_build_filename(directory, "hooks", NULL);
    g_autoptr(DIR) hooks = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *link = g_build_filename(folder, entry->d_name, NULL);
        g_autofree char *path = entry->d_type == DT_LNK ? host_read_link(link) : NULL;
        if (path != NULL)
            g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}

static const char *
find_locked(int target, const char **top)
{
    struct statx wanted, status;
    GHashTableIter iter;
    void *path, *value;
    if (locked == NULL || statx(target, "", AT_EMPTY_PATH, STATX_INO, &wanted) < 0)
        return NULL;
    for (g_hash_table_iter_init(&iter, locked); g_hash_table_iter_next(&iter, &path, &value);) {
        *top = value;
        if ((g_str_has_suffix(path, "/config") || g_str_has_suffix(path, "/config.worktree")) &&
            host_stat(path, &status) && status.stx_ino == wanted.stx_ino &&
            status.stx_dev_major == wanted.stx_dev_major &&
            status.stx_dev_minor == wanted.stx_dev_minor)
            return path;
    }
    return NULL;
}

static bool
holds(const GPtrArray *entries, const GitEntry *wanted, bool with_value)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        if (git_entry_is(entry, wanted->section, wanted->name) &&
            g_strcmp0(entry->subsection, wanted->subsection) == 0 &&
            (!with_value || g_strcmp0(entry->value, wanted->value) == 0))
            return true;
    }
    return false;
}

/* The first key that is not harmless, and that @one has and @other lacks; or NULL. */
static char *
find_difference(const GPtrArray *one, const GPtrArray *other, const char *top)
{
    for (unsigned i = 0; i < one->len; i++)
        if (!git_key_is_harmless(one->pdata[i], top, is_in_view) &&
            !holds(other, one->pdata[i], true))
            return git_entry_key(one->pdata[i]);
    return NULL;
}

static void
tell_of_moved_remotes(const GPtrArray *before, const GPtrArray *after)
{
    for (unsigned i = 0; i < after->len; i++) {
        const GitEntry *entry = after->pdata[i];
        bool is_address =
            git_entry_is(entry, "remote", "url") || git_entry_is(entry, "remote", "pushurl");
        if (is_address && !holds(before, entry, true) &&
            holds(before, &(GitEntry){"remote", entry->subsection, "url"}, false))
            report_warning(
                "the agent gave the git remote %.100s another address. See: git remote -v",
                entry->subsection != NULL ? entry->subsection : "");
    }
}

char *
git_directory_propose(int target, const GString *text)
{
    const char *top = NULL;
    const char *path = find_locked(target, &top);
    g_autoptr(GPtrArray) before = path != NULL ? read_config(path) : NULL;
    g_autoptr(GPtrArray) after = git_config_parse(text->str, text->len);
    if (before == NULL || after == NULL || after->len > GIT_DIRECTORY_KEYS_MAX)
        return g_strdup("this file");

    g_autoptr(GString) old_powers = g_string_new(NULL);
    g_autoptr(GString) new_powers = g_string_new(NULL);
    append_powers(old_powers, before, top);
    append_powers(new_powers, after, top);
    if (!g_string_equal(old_powers, new_powers)) {
        char *key = find_difference(after, before, top);
        key = key != NULL ? key : find_difference(before, after, top);
        return key != NULL ? key : g_strdup("the order of its keys");
    }

    /* One that is left by renaming a remote is soon put right by git, or else reported at the end.
     */
    for (unsigned i = 0; i < after->len; i++)
        if (git_key_dangles(after->pdata[i], after) && !holds(before, after->pdata[i], true))
            return git_entry_key(after->pdata[i]);

    tell_of_moved_remotes(before, after);
    return host_overwrite(path, text) ? NULL : g_strdup("this file");
}
