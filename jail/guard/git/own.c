#include "jail/guard/git/own.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define CHANGES_MAX 200 /* that are reported */

static GPtrArray *changed;    /* Links: a layer's file, and a key */
static char *global;          /* the file that `git config --global` writes */
static GString *users_global; /* NULL if the Jail has the real file */
static GString *shown_layer;  /* what lies over that now */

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

int
git_own_make_folder(const char *path)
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

    g_autofd int all = git_own_make_folder(guard_conf.git_layer);
    g_autofree char *file = all >= 0 ? locate_layer(path) : NULL;
    g_autofree char *parent = file != NULL ? g_path_get_dirname(file) : NULL;
    g_autofd int folder = parent != NULL ? git_own_make_folder(parent) : -1;
    if (split->layer->len > GIT_CONFIG_SIZE_MAX)
        return call_failed(EFBIG);
    if (folder < 0 || !host_put(folder, basename(file), split->layer, NULL))
        return call_failed(errno != 0 ? errno : EIO);
    if (split->key == NULL)
        return call_made(true);

    if (changed == NULL)
        changed = link_list_new();
    if (changed->len < CHANGES_MAX)
        link_list_add(changed, file, split->key);
    return call_with_message(
        call_made(true),
        "%.100s holds in the Jail only. For git outside it, the user has to set it there.",
        split->key);
}

void
git_own_report(void)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (unsigned i = 0; changed != NULL && i < changed->len; i++) {
        const Link *change = changed->pdata[i];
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
