#include "launcher/config/closed.h"

static bool
is_open(const BoundFolder *folder, const GPtrArray *accounts)
{
    for (unsigned i = 0; i < accounts->len; i++)
        if (!g_ptr_array_find(folder->accounts, accounts->pdata[i], NULL))
            return false;
    return accounts->len > 0;
}

/* The set of the folders that are open to @accounts and lie in a closed one, and of all that are
 * above those. The caller owns it. */
static GHashTable *
list_ways(const Folders *folders, const GPtrArray *accounts)
{
    GHashTable *ways = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter iter;
    void *path, *folder;
    for (g_hash_table_iter_init(&iter, folders_all(folders));
         g_hash_table_iter_next(&iter, &path, &folder);) {
        const BoundFolder *around =
            is_open(folder, accounts) ? folders_find_above(folders, path) : NULL;
        if (around == NULL || is_open(around, accounts))
            continue;
        for (char *way = g_strdup(path); g_hash_table_add(ways, way);)
            way = g_path_get_dirname(way);
    }
    return ways;
}

bool
closed_holds(const Folders *folders, const GPtrArray *accounts, const char *path)
{
    const BoundFolder *folder = folders != NULL ? folders_find(folders, path) : NULL;
    return folder != NULL && !is_open(folder, accounts);
}

const BoundFolder *
closed_find(const Folders *folders, const GPtrArray *accounts, const char *path)
{
    if (closed_holds(folders, accounts, path))
        return folders_find(folders, path);

    g_autoptr(GHashTable) ways = list_ways(folders, accounts);
    GHashTableIter iter;
    void *way;
    for (g_hash_table_iter_init(&iter, ways); g_hash_table_iter_next(&iter, &way, NULL);) {
        const BoundFolder *folder = g_hash_table_lookup(folders_all(folders), way);
        if (folder != NULL && !is_open(folder, accounts) && path_is_within(way, path))
            return folder;
    }
    return NULL;
}

/* Appends the closed @path; or if it is on one of the @ways, all that is beside those. */
static void
add_closed(const Folders *folders, const GPtrArray *accounts, GHashTable *ways, const char *path,
           PathSet *paths)
{
    g_autoptr(DIR) entries = g_hash_table_contains(ways, path) ? host_list(path) : NULL;
    if (entries == NULL)
        path_set_add(paths, g_intern_string(path));
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (entry->d_type != DT_LNK && !is_open(folders_find(folders, below), accounts))
            add_closed(folders, accounts, ways, below, paths);
    }
}

void
closed_list(const Folders *folders, const GPtrArray *accounts, PathSet *paths)
{
    const GArray *idle = folders_idle(folders);
    for (unsigned i = 0; i < idle->len; i++) {
        const IdleEntry *entry = &g_array_index(idle, IdleEntry, i);
        if (!entry->is_awake &&
            (accounts->len != 1 || !g_str_equal(accounts->pdata[0], entry->account)))
            path_set_add(paths, entry->seen.path);
    }

    g_autoptr(GHashTable) ways = list_ways(folders, accounts);
    GHashTableIter iter;
    void *path, *folder;
    for (g_hash_table_iter_init(&iter, folders_all(folders));
         g_hash_table_iter_next(&iter, &path, &folder);) {
        if (is_open(folder, accounts))
            continue;
        const BoundFolder *around = folders_find_above(folders, path);
        if (around == NULL || is_open(around, accounts))
            add_closed(folders, accounts, ways, path, paths);
    }
}
