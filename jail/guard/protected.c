#include "jail/guard/protected.h"

#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/watch.h"
#include "jail/sys/path.h"

static GTree *paths; /* a path to its MountKind, parents first */
static GHashTable *names;
static GSList *covered;

static void
add_one(const char *path, MountKind mount_kind)
{
    if (paths == NULL) {
        paths = g_tree_new((GCompareFunc)strcmp);
        names = g_hash_table_new(g_str_hash, g_str_equal);
    }

    void *known = NULL, *before = NULL;
    char *key = g_tree_lookup_extended(paths, path, &known, &before) ? known : g_strdup(path);
    g_tree_insert(paths, key, GUINT_TO_POINTER(MAX(mount_kind, GPOINTER_TO_UINT(before))));
    g_hash_table_add(names, basename(key));
    if (mount_kind == MOUNT_KIND_COVERED)
        covered = g_slist_prepend(covered, key);
}

void
protected_add(const char *path, MountKind mount_kind, const char *top)
{
    add_one(path, mount_kind);
    g_autofree char *parent = g_path_get_dirname(path);
    if (top != NULL && path_is_within(parent, top) && !g_str_equal(parent, top))
        protected_add(parent, MOUNT_KIND_PINNED, top);
}

bool
protected_has_name(const char *name)
{
    return names != NULL && g_hash_table_contains(names, name);
}

bool
protected_covers(const char *path)
{
    for (const GSList *item = covered; item != NULL; item = item->next)
        if (path_is_within(path, item->data))
            return true;
    return false;
}

bool
protected_is_locked(const char *path)
{
    return paths != NULL && GPOINTER_TO_UINT(g_tree_lookup(paths, path)) >= MOUNT_KIND_LOCKED;
}

static gboolean
restore(void *path, void *mount_kind, void *unused)
{
    g_autofree char *folder = g_path_get_dirname(path);
    watch_path(folder, WATCH_PROTECTED);
    if (!views_apply(path, GPOINTER_TO_UINT(mount_kind)))
        report_failure("protect", path);
    return FALSE;
}

void
protected_restore(void)
{
    if (paths != NULL)
        g_tree_foreach(paths, restore, NULL);
}
