#include "jail/guard/git/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/git/disarm.h"
#include "jail/guard/git/own.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/secrets.h"
#include "jail/guard/view-mounts.h"
#include "jail/guard/watch.h"
#include "jail/policy/git/keys.h"
#include "jail/policy/git/tokens.h"
#include "jail/policy/launch-dir.h"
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

GString *
git_cover_hide_tokens(const char *path, const GString *real)
{
    const View *view = views_find(path);
    return view != NULL && view->scan_level != SCAN_LEVEL_CHANGES && !secrets_is_lifted(path)
               ? git_tokens_hide(real)
               : NULL;
}

/* A config that is replaced gets the same copy again. The caller owns the path. */
static char *
copy_of(const char *folder, const char *path)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_strconcat(folder, "/git-config-", hash, NULL);
}

static bool
write_copy(int fd, const GString *text)
{
    g_autoptr(GString) old = host_read_fd(fd, 2 * (size_t)GIT_CONFIG_SIZE_MAX);
    return (old != NULL && g_string_equal(old, text)) || host_overwrite(fd, text);
}

/* Brings what the Jail sees at @path up to date. Returns whether a token is hidden, or without a
 * launch directory, would be. */
static bool
update_cover(const char *path)
{
    g_autoptr(GString) real = host_read(path, GIT_CONFIG_SIZE_MAX);
    g_autoptr(GString) hidden = real != NULL ? git_cover_hide_tokens(path, real) : NULL;
    if (guard_conf.launch_dir == NULL || real == NULL || protected_covers(path))
        return hidden != NULL;

    const GString *visible = hidden != NULL ? hidden : real;
    bool may_have_layer =
        g_str_has_suffix(path, "/config") || g_str_has_suffix(path, "/config.worktree");
    g_autoptr(GString) layer = may_have_layer ? git_own_read_layer(path) : g_string_new(NULL);
    g_autoptr(GString) layered = git_layer_apply(visible, layer);
    bool is_needed = hidden != NULL || layered != NULL;
    g_autofree char *copy = copy_of(guard_conf.launch_dir, path);
    g_autofree char *inside = copy_of(LAUNCH_DIR_INSIDE, path);
    g_autofd int fd = host_open_own(copy, O_RDWR | (is_needed ? O_CREAT : 0));
    if ((is_needed || fd >= 0) &&
        (!write_copy(fd, layered != NULL ? layered : visible) ||
         (is_needed && !views_replace(path, NULL, inside,
                                      layered != NULL ? MOUNT_KIND_COVERED : MOUNT_KIND_MASKED))))
        report_failure("cover", path);
    return hidden != NULL;
}

static bool
is_covered(const char *path)
{
    g_autofree char *inside = copy_of(LAUNCH_DIR_INSIDE, path);
    return !protected_is_locked(path) && views_shows(path, inside, MOUNT_KIND_COVERED);
}

bool
git_cover_remove(const char *path)
{
    g_autoptr(GString) real = is_covered(path) ? host_read(path, GIT_CONFIG_SIZE_MAX) : NULL;
    g_autoptr(GString) hidden = real != NULL ? git_cover_hide_tokens(path, real) : NULL;
    if (real == NULL || hidden != NULL)
        return false;
    views_unmount(path, NULL, MOUNT_KIND_LOCKED);
    return true;
}

/* A git that read the start of one text and the end of the next could find any key there. With the
 * lease, nobody else has the file open, and an open waits until @fd is closed. */
static bool
shut_out_readers(int fd)
{
    for (int tries = 0; fcntl(fd, F_SETLEASE, F_WRLCK) < 0; tries++) {
        if (errno != EAGAIN || tries == HOST_LEASE_TRIES)
            return false;
        g_usleep(HOST_LEASE_MICROSECONDS);
    }
    return true;
}

/* A new file with a token would lie open to the Jail until it was covered. */
bool
git_cover_replace(int folder, const char *path, const GString *text, const struct statx *like)
{
    if (git_cover_remove(path))
        return host_put(folder, basename(path), text, like);
    if (!is_covered(path)) {
        errno = EBUSY;
        return false;
    }
    g_autofd int fd = host_open(path, O_WRONLY);
    return fd >= 0 && shut_out_readers(fd) && host_overwrite(fd, text);
}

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
    if (update_cover(path) && is_first)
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
git_sources_is_reserved(const char *path)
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
        watch_with_parents(missing->pdata[i], WATCH_GIT);
        was_armed |= disarm_include(missing->pdata[i]);
    }
    return was_armed;
}

const char *const *
git_sources_missing(void)
{
    return (const char *const *)missing->pdata;
}
