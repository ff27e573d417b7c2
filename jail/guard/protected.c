#include "jail/guard/protected.h"

#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/view-mounts.h"
#include "jail/guard/watch.h"
#include "jail/sys/path.h"

static GTree *paths; /* a path to its MountKind, parents first */
static GHashTable *names;

/* One may be a view itself, and lie in another. */
static void
add_all(const char **all, MountKind mount_kind)
{
    for (; *all != NULL; all++) {
        g_autofree char *folder = g_path_get_dirname(*all);
        protected_add(*all, mount_kind, views_find(folder));
    }
}

void
protected_init(void)
{
    paths = g_tree_new((GCompareFunc)strcmp);
    names = g_hash_table_new(g_str_hash, g_str_equal);
    protected_add_named();
}

void
protected_add_named(void)
{
    add_all(guard_conf.pinned, MOUNT_KIND_PINNED);
    add_all(guard_conf.locked, MOUNT_KIND_LOCKED);
    add_all(guard_conf.covered, MOUNT_KIND_COVERED);
}

void
protected_add(const char *path, MountKind mount_kind, const View *view)
{
    void *known = NULL, *before = NULL;
    char *key = g_tree_lookup_extended(paths, path, &known, &before) ? known : g_strdup(path);
    g_tree_insert(paths, key, GUINT_TO_POINTER(MAX(mount_kind, GPOINTER_TO_UINT(before))));
    g_hash_table_add(names, basename(key));

    g_autofree char *parent = g_path_get_dirname(path);
    if (view != NULL && path_is_within(parent, view->source) && !g_str_equal(parent, view->source))
        protected_add(parent, MOUNT_KIND_PINNED, view);
}

bool
protected_has_name(const char *name)
{
    return g_hash_table_contains(names, name);
}

bool
protected_covers(const char *path)
{
    return trees_hold(guard_conf.covered, path);
}

bool
protected_is_locked(const char *path)
{
    return GPOINTER_TO_UINT(g_tree_lookup(paths, path)) >= MOUNT_KIND_LOCKED;
}

static gboolean
restore(void *path, void *mount_kind, void *unused)
{
    g_autofree char *folder = g_path_get_dirname(path);
    watch_path(folder, WATCH_PROTECTED);
    if (!views_apply(path, GPOINTER_TO_UINT(mount_kind)))
        report_failure("protect", (char *)path);
    return FALSE;
}

void
protected_restore(void)
{
    g_tree_foreach(paths, restore, NULL);
}
