#include "jail/guard/git/sources.h"

#include <fcntl.h>
#include <string.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/cover.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/git/disarm.h"
#include "jail/guard/git/hooks.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/watch.h"
#include "jail/policy/git/keys.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define PASSWD_SIZE_MAX (16U << 20)
#define PASSWD_HOME 5 /* its field */

static GPtrArray *missing;     /* included files */
static GPtrArray *reserved;    /* such files, and scripts, that lie in a git directory */
static GHashTable *configs;    /* the paths of those that may need a cover */
static GPtrArray *directories; /* whose configs those are */

/* The repository that is being noted. */
static const char *checkout;
static const char *git_directory;
static int includes_left;
static bool only_covers;

void
git_sources_init(void)
{
    missing = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    reserved = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    directories = g_ptr_array_new_with_free_func(g_free);
    configs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void
git_sources_cover(const char *path)
{
    if (views_find(path) == NULL || host_type(path) != S_IFREG)
        return;
    bool is_first = !g_hash_table_contains(configs, path);
    if (is_first)
        g_hash_table_add(configs, g_strdup(path));
    if (git_cover_update(path) && is_first)
        report_file(REPORT_MASKED, "a password or token, which is left out", path);
}

/* A config that is known has just been seen to. */
static void
cover_directories(const char *top)
{
    g_autoptr(GPtrArray) all = git_directory_list(top);
    for (unsigned i = 0; i < all->len; i++) {
        for (const char *const *name = git_config_names; *name != NULL; name++) {
            g_autofree char *path = g_build_filename(all->pdata[i], *name, NULL);
            if (!g_hash_table_contains(configs, path))
                git_sources_cover(path);
        }
        git_hooks_update(all->pdata[i]);
    }
}

void
git_sources_cover_all(const char *directory)
{
    g_ptr_array_add(directories, g_strdup(directory));
    cover_directories(directory);
}

/* The guard cannot ask a directory service. A user whom only that knows is taken for this one. */
static char *
find_home(const char *user)
{
    g_autofd int fd = host_open_own("/etc/passwd", O_RDONLY);
    g_autoptr(GString) text = host_read_fd(fd, PASSWD_SIZE_MAX);
    g_auto(GStrv) lines = g_strsplit(text != NULL ? text->str : "", "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", -1);
        if (g_strv_length(fields) > PASSWD_HOME && g_str_equal(*fields, user))
            return g_strdup(fields[PASSWD_HOME]);
    }
    return g_strdup(guard_conf.home);
}

char *
git_sources_resolve(const char *path, const char *folder)
{
    return git_path_resolve(&(GitPlaces){guard_conf.home, "/usr", find_home}, path, folder);
}

/* Returns whether it needs nothing more, as in a git directory, which then keeps the Jail from it.
 */
static bool
reserve(const char *path)
{
    if (only_covers)
        return true;
    bool is_inside = git_directory != NULL && path_is_within(path, git_directory) &&
                     (!path_is_within(checkout, git_directory) || !path_is_within(path, checkout));
    if (is_inside)
        g_ptr_array_add(reserved, g_strdup(path));
    return is_inside;
}

bool
git_sources_reserve(const char *path)
{
    return trees_hold((const char **)reserved->pdata, path);
}

/* It may be a link to a script elsewhere. */
static void
note_file(const char *path)
{
    g_autofree char *real = path_real(path);
    const char *const both[] = {path, real};
    for (size_t i = g_str_equal(path, real); i < G_N_ELEMENTS(both); i++)
        if (views_is_swept(both[i]) && host_type(both[i]) != S_IFDIR && !reserve(both[i]))
            autorun_note(both[i], true);
}

static void
note_hooks(const char *path, bool is_usual)
{
    g_autofree char *real = path_real(path);
    is_usual &= g_str_equal(path, real);
    if (!is_usual && views_is_swept(real) && !reserve(real))
        autorun_add_path(real);

    g_autoptr(DIR) hooks = host_list(real);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *hook = g_build_filename(real, entry->d_name, NULL);
        if (entry->d_type == DT_LNK || !is_usual)
            note_file(hook);
    }
}

static void
note_script(const char *given)
{
    g_autofree char *path = git_sources_resolve(given, checkout);
    if (g_str_has_suffix(given, "/"))
        note_hooks(path, false);
    else
        note_file(path);
}

/* Also the links on the way to it, which the Jail could otherwise replace. */
static void
lock_file(const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    for (unsigned i = 0; i <= trace->links->len; i++) {
        const char *step =
            i < trace->links->len ? ((Link *)trace->links->pdata[i])->path : trace->real;
        if (!views_is_swept(step) || reserve(step))
            continue;
        if (host_type(step) != 0)
            protected_add(step, MOUNT_KIND_LOCKED, views_find(step));
        else
            g_ptr_array_add(missing, g_strdup(step));
    }
}

static void
read_config(const char *path, int depth)
{
    g_autofree char *real = path_real(path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GPtrArray) entries = git_config_read(real);
    if (depth > 0 || !g_str_equal(real, path)) {
        includes_left--;
        git_sources_cover(real);
        lock_file(path);
    }

    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        g_auto(GStrv) scripts = git_key_list_scripts(entry);
        for (char **script = scripts; *script != NULL; script++)
            note_script(*script);

        if (git_key_is_include(entry) && depth < GIT_INCLUDE_DEPTH_MAX && includes_left > 0) {
            g_autofree char *named = git_sources_resolve(entry->value, folder);
            read_config(named, depth + 1);
        }
    }
}

void
git_sources_note(const char *directory, const char *top)
{
    g_autofree char *config = g_build_filename(directory, "config", NULL);
    g_autofree char *own = g_build_filename(directory, "config.worktree", NULL);
    g_autofree char *hooks = g_build_filename(directory, "hooks", NULL);
    checkout = top;
    includes_left = GIT_INCLUDES_MAX;
    git_directory = directory;
    read_config(config, 0);
    read_config(own, 0);
    note_hooks(hooks, true);
    for (const char **script = guard_conf.git_scripts; *script != NULL; script++)
        note_script(*script);
    checkout = git_directory = NULL;
}

void
git_sources_cover_includes(const char *directory)
{
    only_covers = true;
    git_sources_note(directory, directory);
    only_covers = false;
}

void
git_sources_lock_global(void)
{
    for (const char **path = guard_conf.git_configs; *path != NULL; path++) {
        g_autofree char *real = path_real(*path);
        git_sources_cover(real);
        lock_file(*path);
    }
}

bool
git_sources_need_check(const char *name)
{
    for (unsigned i = 0; i < missing->len; i++)
        if (strstr(missing->pdata[i], name) != NULL)
            return true;
    for (unsigned i = 0; i < reserved->len; i++)
        if (g_str_has_suffix(reserved->pdata[i], name))
            return true;
    return protected_has_name(name);
}

bool
git_sources_check(void)
{
    g_autoptr(GList) paths = g_hash_table_get_keys(configs);
    for (const GList *item = paths; item != NULL; item = item->next)
        git_sources_cover(item->data);
    for (unsigned i = 0; i < directories->len; i++)
        cover_directories(directories->pdata[i]);

    bool was_armed = false;
    for (unsigned i = 0; i < missing->len; i++) {
        watch_way(missing->pdata[i], WATCH_GIT);
        was_armed |= disarm_include(missing->pdata[i]);
    }
    return was_armed;
}

const char *const *
git_sources_missing(void)
{
    return (const char *const *)missing->pdata;
}
