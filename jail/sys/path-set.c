#include "jail/sys/path-set.h"

#include <string.h>

#include "jail/sys/path.h"

/* The index of the first that is not before @path. They are mostly added in order. */
static unsigned
find_place(const PathSet *set, const char *path)
{
    unsigned low = 0, high = set->len;
    for (unsigned middle = high - 1; low < high; middle = low + (high - low) / 2) {
        if (strcmp(set->pdata[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void
path_set_add(PathSet *set, const char *path)
{
    unsigned place = find_place(set, path);
    if (place == set->len || !g_str_equal(set->pdata[place], path))
        g_ptr_array_insert(set, (int)place, (void *)path);
}

bool
path_set_covers(const PathSet *set, const char *path)
{
    g_autofree char *above = set->len > 0 ? g_strdup(path) : NULL;
    for (char *slash; above != NULL && (slash = strrchr(above, '/')) != NULL; *slash = '\0') {
        unsigned place = find_place(set, above);
        if (place < set->len && g_str_equal(set->pdata[place], above))
            return true;
    }
    return false;
}

void
path_set_list_within(const PathSet *set, const char *tree, GPtrArray *paths)
{
    for (unsigned i = find_place(set, tree); i < set->len && g_str_has_prefix(set->pdata[i], tree);
         i++)
        if (path_is_within(set->pdata[i], tree))
            g_ptr_array_add(paths, set->pdata[i]);
}
