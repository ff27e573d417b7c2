#include "jail/guard/git/own.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/autorun.h"
#include "jail/guard/git/directory.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/masks.h"
#include "jail/guard/view-mounts.h"
#include "jail/guard/watch.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define CHANGES_MAX 200 /* that are reported */

static GPtrArray *changed_keys; /* Links: a layer's file, and a key */
static char *global;            /* the file that `git config --global` writes */
static GString *users_global;   /* NULL if the Jail has the real file */
static GString *shown_layer;    /* what lies over that now */

#define HOOK_SIZE_MAX (256U << 20) /* some are compiled programs */
#define STAMP_SIZE_MAX 64
#define DEPTH_MAX 8
#define MASKED_HOOK                                                                                \
    "#!/bin/sh\necho \"[slop] BLOCKED: $0 seems to hold a secret. Ask the user.\" >&2; exit 1\n"

static bool copies_hooks;

/* Each git directory, to NULL while the Jail has no hooks of its own there. Then to a time after
 * which a change in them is the Jail's. */
static GHashTable *known;
static GHashTable *mounted; /* the host_identify texts of the Jail's own folders */

/* Another mount namespace has other mounts. */
bool
git_own_is_open_to(int folder)
{
    if (guard_conf.git_layer == NULL || !guard_conf.may_nest)
        return guard_conf.git_layer != NULL;
    struct statx theirs, ours;
    g_autofree char *name = views_name(folder);
    g_autofd int fd = name != NULL ? path_open_real(name, O_PATH) : -1;
    return fd >= 0 && statx(folder, "", AT_EMPTY_PATH, STATX_MNT_ID, &theirs) == 0 &&
           statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &ours) == 0 &&
           (ours.stx_mask & STATX_MNT_ID) && theirs.stx_mnt_id == ours.stx_mnt_id;
}

char *
git_own_path(const char *directory, const char *name)
{
    struct statx status;
    if (guard_conf.git_layer == NULL || host_type(guard_conf.git_layer) != S_IFDIR ||
        !host_stat(directory, &status))
        return NULL;
    g_autofree char *identity = g_strdelimit(host_identify(&status), " ", '-');
    return g_build_filename(guard_conf.git_layer, identity, name, NULL);
}

/* Opens the folder @path, which is LAYER or lies in it. It is made if it is missing. */
static int
make_folder(const char *path)
{
    const char *layer = guard_conf.git_layer;
    g_autofd int above = layer != NULL ? host_open_parent(layer) : -1;
    return above >= 0 ? host_make_folders(above, path + (basename(layer) - layer), 0755) : -1;
}

/* The caller owns it. */
static char *
locate_layer(const char *config)
{
    g_autofree char *directory = config != NULL ? g_path_get_dirname(config) : NULL;
    return config != NULL ? git_own_path(directory, basename(config))
                          : g_build_filename(guard_conf.git_layer, "global", NULL);
}

GString *
git_own_read_layer(const char *path)
{
    g_autofree char *file = locate_layer(path);
    GString *layer = file != NULL ? host_read(file, GIT_CONFIG_SIZE_MAX) : NULL;
    return layer != NULL ? layer : g_string_new(NULL);
}

CallResult
git_own_store_layer(const char *path, const GitSplit *split)
{
    if (!split->has_changed)
        return call_made(true);

    g_autofd int all = make_folder(guard_conf.git_layer);
    g_autofree char *file = all >= 0 ? locate_layer(path) : NULL;
    g_autofree char *parent = file != NULL ? g_path_get_dirname(file) : NULL;
    g_autofd int folder = parent != NULL ? make_folder(parent) : -1;
    if (split->layer->len > GIT_CONFIG_SIZE_MAX)
        return call_failed(EFBIG);
    if (folder < 0 || !host_put(folder, basename(file), split->layer, NULL))
        return call_failed(errno != 0 ? errno : EIO);
    if (split->key == NULL)
        return call_made(true);

    if (changed_keys == NULL)
        changed_keys = link_list_new();
    if (changed_keys->len < CHANGES_MAX)
        link_list_add(changed_keys, file, split->key);
    return call_with_message(
        call_made(true),
        "%.100s holds in the Jail only. For git outside it, the user has to set it there.",
        split->key);
}

/* The caller owns it. */
static char *
find_global(void)
{
    g_autofree char *usual = g_build_filename(guard_conf.home, ".gitconfig", NULL);
    g_autofree char *xdg = g_build_filename(guard_conf.home, ".config", "git", "config", NULL);
    bool has_usual = statx(AT_FDCWD, usual, 0, STATX_TYPE, &(struct statx){0}) == 0;
    g_autofd int fd = !has_usual ? path_open_real(xdg, O_PATH) : -1;
    return fd >= 0 ? g_steal_pointer(&xdg) : g_steal_pointer(&usual);
}

/* Another launch may have changed the layer. */
static bool
show_global(int folder)
{
    g_autoptr(GString) layer = git_own_read_layer(NULL);
    if (g_string_equal(layer, shown_layer))
        return true;
    g_autoptr(GString) shown = git_layer_apply(users_global, layer);
    g_string_append_len(g_string_truncate(shown_layer, 0), layer->str, (gssize)layer->len);
    return host_put(folder, basename(global), shown != NULL ? shown : users_global, NULL);
}

void
git_own_apply_global(void)
{
    if (guard_conf.git_layer == NULL)
        return;
    global = find_global();
    g_autofree char *parent = g_path_get_dirname(global);
    const char *name = basename(global);
    g_autofd int folder = !views_may_write(global) ? path_open_real(parent, O_PATH) : -1;
    if (folder < 0 || host_is_read_only(folder))
        return;
    users_global = host_read_below(folder, name, GIT_CONFIG_SIZE_MAX);
    users_global = users_global != NULL ? users_global : g_string_new(NULL);

    shown_layer = g_string_new(NULL);
    if (!show_global(folder) && errno != EBUSY)
        report_failure("write the Jail's", global);
}

bool
git_own_may_be_global(const JailCall *call)
{
    if (users_global == NULL || (call->kind != CALL_RENAME && call->kind != CALL_OPEN))
        return false;
    const char *name = basename(global);
    return g_str_has_prefix(call->target.name, name) &&
           g_str_equal(call->target.name + strlen(name), call->kind == CALL_OPEN ? ".lock" : "");
}

CallResult
git_own_note_global(const JailCall *call)
{
    CallResult result = CALL_GOES_ON;
    g_autofree char *folder = views_name(call->target.folder);
    g_autofree char *parent = g_path_get_dirname(global);
    if (g_strcmp0(folder, parent) != 0 || !git_own_is_open_to(call->target.folder))
        return result;
    if (call->kind == CALL_OPEN) { /* git reads the file once it has the lock */
        show_global(call->target.folder);
        return result;
    }

    g_auto(GitSplit) split = {0};
    g_autoptr(GString) text =
        host_read_below(call->source.folder, call->source.name, GIT_CONFIG_SIZE_MAX);
    if (text != NULL && git_layer_split(NULL, users_global, shown_layer, text, &split))
        result = git_own_store_layer(NULL, &split);
    if (result.error == 0 && split.has_changed)
        g_string_assign(shown_layer, split.layer->str);
    result.is_made = result.error != 0;
    return result;
}

/* Secrets are looked for in a bare repository, and this may be ahead of that. */
static bool
is_secret(const char *path, const char *name, const GString *text)
{
    return masks_cover(path) || (strstr(path, "/.git/") == NULL &&
                                 (rules_judge_name(name) != NULL ||
                                  rules_judge_content(name, text->str, text->len) != NULL));
}

static bool
copy_hook(const char *path, const char *own, const char *name)
{
    struct statx status;
    g_autofd int to = make_folder(own);
    if (!host_stat(path, &status))
        return true;
    if (!S_ISLNK(status.stx_mode)) {
        g_autoptr(GString) text = host_read(path, HOOK_SIZE_MAX);
        if (text != NULL && is_secret(path, name, text))
            g_string_assign(text, MASKED_HOOK);
        return text != NULL && host_put(to, name, text, &status);
    }

    char text[PATH_MAX] = "";
    g_autofd int link = host_open(path, O_PATH);
    unlinkat(to, name, 0);
    return readlinkat(link, "", text, sizeof text - 1) > 0 && symlinkat(text, to, name) == 0;
}

static void
update_hook(const char *path, const char *own, int copied, const char *name)
{
    g_autofree char *now = autorun_stamp(path);
    g_autoptr(GString) stamp = g_string_new(now);
    g_autoptr(GString) before = host_read_below(copied, name, STAMP_SIZE_MAX);
    if ((before == NULL || !g_string_equal(before, stamp)) &&
        (!copy_hook(path, own, name) || !host_put(copied, name, stamp, NULL)))
        report_warning(
            "%.300s could not be copied to the Jail's hooks, and does not run there: %m.", path);
}

static void
update_folder(const char *real, const char *own, int copied, int depth)
{
    g_autoptr(DIR) hooks = depth < DEPTH_MAX ? host_list(real) : NULL;
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;) {
        g_autofree char *path = g_build_filename(real, entry->d_name, NULL);
        if (protected_covers(path))
            continue;
        if (entry->d_type == DT_DIR) {
            g_autofree char *own_below = g_build_filename(own, entry->d_name, NULL);
            g_autofd int copied_below = host_make_folders(copied, entry->d_name, 0755);
            update_folder(path, own_below, copied_below, depth + 1);
        } else if (entry->d_type == DT_REG || entry->d_type == DT_LNK) {
            update_hook(path, own, copied, entry->d_name);
        }
    }

    if (hooks == NULL)
        return;
    g_autofd int folder = host_open(own, O_PATH | O_DIRECTORY);
    g_autoptr(DIR) stamps = host_list_below(copied, "");
    for (const struct dirent *entry; (entry = host_next(stamps)) != NULL;)
        if (!host_stat_below(dirfd(hooks), entry->d_name, &(struct statx){0}) &&
            unlinkat(copied, entry->d_name, 0) == 0)
            unlinkat(folder, entry->d_name, 0);
}

/* The time of the last change in @folder. */
static gint64
find_last_change(const char *folder)
{
    struct statx status;
    gint64 last = host_stat(folder, &status) ? host_nanoseconds(status.stx_ctime) : 0;
    g_autoptr(DIR) hooks = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        if (host_stat_below(dirfd(hooks), entry->d_name, &status))
            last = MAX(last, host_nanoseconds(status.stx_ctime));
    return last;
}

static bool
hooks_have_changed(const char *directory)
{
    const gint64 *since = g_hash_table_lookup(known, directory);
    g_autofree char *path = since != NULL ? git_own_path(directory, "hooks") : NULL;
    return path != NULL && find_last_change(path) > *since;
}

static void
count_changes(const char *directory, gint64 since)
{
    g_hash_table_insert(known, g_strdup(directory), g_memdup2(&since, sizeof since));
}

void
git_own_report(void)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (unsigned i = 0; changed_keys != NULL && i < changed_keys->len; i++) {
        const Link *change = changed_keys->pdata[i];
        g_autoptr(GString) layer = host_read(change->path, GIT_CONFIG_SIZE_MAX);
        if (layer != NULL && git_layer_has(layer, change->text) &&
            !g_ptr_array_find_with_equal_func(keys, change->text, g_str_equal, NULL))
            g_ptr_array_add(keys, change->text);
    }
    g_autofree char *list = g_strjoinv(", ", (char **)keys->pdata);
    if (keys->len > 0)
        report_warning(
            "what the agent set of git's config holds in the Jail only; if you want it, set it outside: %.1000s",
            list);

    g_autoptr(GList) directories = known != NULL ? g_hash_table_get_keys(known) : NULL;
    for (const GList *item = directories; item != NULL; item = item->next)
        if (hooks_have_changed(item->data))
            report_warning(
                "what the agent changed in %s/hooks holds in the Jail only. If you want those hooks, install them outside.",
                (const char *)item->data);
}

bool
git_hooks_update(const char *directory)
{
    if (known == NULL) {
        known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        mounted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    }
    if (!g_hash_table_contains(known, directory))
        g_hash_table_insert(known, g_strdup(directory), NULL);

    g_autofree char *path = copies_hooks ? git_own_path(directory, "hooks") : NULL;
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    struct statx own;
    if (path == NULL || !host_stat(path, &own) || !S_ISDIR(own.stx_mode) ||
        host_type(real) != S_IFDIR || protected_covers(real))
        return false;

    g_hash_table_add(mounted, host_identify(&own));
    g_autofd int parent = host_open_parent(path);
    g_autofd int copied = host_make_folders(parent, "copied", 0755);
    watch_path(real, WATCH_GIT);
    bool was_changed = hooks_have_changed(directory);
    update_folder(real, path, copied, 0);
    count_changes(directory, was_changed ? 0 : find_last_change(path));

    bool is_writable = !guard_conf.may_nest && views_may_write(real);
    if (!views_replace_folder(real, path, is_writable))
        report_failure("give the Jail its own hooks in", real);
    return true;
}

void
git_hooks_start(void)
{
    copies_hooks = true;
    g_autoptr(GList) directories = known != NULL ? g_hash_table_get_keys(known) : NULL;
    for (const GList *item = directories; item != NULL; item = item->next)
        git_hooks_update(item->data);
}

void
git_hooks_hold_back(void)
{
    copies_hooks = false;
}

bool
git_hooks_take(const char *directory)
{
    g_autofd int all = make_folder(guard_conf.git_layer);
    g_autofree char *path = all >= 0 ? git_own_path(directory, "hooks") : NULL;
    g_autofd int own = path != NULL ? make_folder(path) : -1;
    g_autofree char *real = g_build_filename(directory, "hooks", NULL);
    if (own < 0 || !(views_shows(real, path, MOUNT_KIND_COVERED) || git_hooks_update(directory)))
        return false;
    count_changes(directory, 0);
    return true;
}

bool
git_hooks_are_own(const struct statx *folder)
{
    return identities_have(mounted, folder);
}

static bool
has_more_than_samples(const char *real)
{
    g_autoptr(DIR) hooks = host_list(real);
    for (const struct dirent *entry; (entry = host_next(hooks)) != NULL;)
        if (!g_str_has_suffix(entry->d_name, ".sample"))
            return true;
    return host_type(real) == S_IFLNK;
}

/* One that is half removed no longer looks like a git directory. */
char *
git_hooks_find(const char *former, const char *path)
{
    for (const char *at = former; known != NULL && (at = strstr(at, "/hooks")) != NULL; at++) {
        g_autofree char *key = g_strndup(former, (size_t)(at - former));
        if (!path_is_within(at, "/hooks") || !g_hash_table_contains(known, key) ||
            !g_str_has_suffix(path, at))
            continue;

        g_autofree char *directory = g_strndup(path, strlen(path) - strlen(at));
        g_autofree char *real = g_build_filename(directory, "hooks", NULL);
        g_autofree char *own = git_own_path(directory, "hooks");
        if (has_more_than_samples(real) || (own != NULL && host_type(own) == S_IFDIR))
            return g_steal_pointer(&directory);
    }
    return NULL;
}

bool
git_hooks_are_emptied(const char *directory)
{
    g_autofree char *path = git_own_path(directory, "hooks");
    return path != NULL && host_is_empty(path);
}

/* A caller that has the real folder open may find a hook there again, and must not go round and
 * round. */
bool
git_hooks_remove_own(const char *directory, const char *path, int flags)
{
    g_autofree char *own = git_own_path(directory, path + strlen(directory));
    g_autofd int folder = own != NULL ? host_open_parent(own) : -1;
    if ((folder >= 0 && unlinkat(folder, basename(own), flags) == 0) ||
        (errno == ENOENT && flags == AT_REMOVEDIR))
        return true;
    errno = errno == ENOENT ? ESTALE : errno;
    return false;
}

/* What the Jail has as a mount, such as a read-only one, gives EBUSY, and so stays whole. */
static void
remove_tree(int folder, const char *name, int depth)
{
    if (unlinkat(folder, name, 0) == 0 || unlinkat(folder, name, AT_REMOVEDIR) == 0 ||
        errno != ENOTEMPTY || depth == DEPTH_MAX)
        return;
    g_autoptr(DIR) entries = host_list_below(folder, name);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;)
        remove_tree(dirfd(entries), entry->d_name, depth + 1);
    unlinkat(folder, name, AT_REMOVEDIR);
}

void
git_hooks_remove_last(const char *former, const CallTarget *seen)
{
    bool is_known = known != NULL && g_hash_table_contains(known, former);
    g_autofd int folder = is_known ? host_open_below(seen->folder, seen->name, O_PATH) : -1;
    g_autofree char *directory = folder >= 0 ? views_trace(folder, NULL) : NULL;
    g_autoptr(DIR) entries = directory != NULL ? host_list(directory) : NULL;
    struct statx theirs, ours, hooks;
    if (entries == NULL || host_next(entries) == NULL || host_next(entries) != NULL ||
        !host_stat_below(folder, "", &theirs) || !host_stat_below(dirfd(entries), "", &ours) ||
        !host_is_same_file(&theirs, &ours))
        return;

    if (host_stat_below(folder, "hooks", &hooks) && git_hooks_are_own(&hooks))
        views_release(folder, "hooks");
    remove_tree(dirfd(entries), "hooks", 0);
}
