#include "launcher/host/nearby.h"

#include "jail/policy.h"

#define FOLDERS_MAX 1000
#define DEPTH_MAX 4

/* Visits the folders in each of @level, and returns those that are no checkouts. */
static GPtrArray *
visit_level(NearbyVisit *visit, void *data, const GPtrArray *level, unsigned *budget)
{
    GPtrArray *next = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < level->len; i++) {
        g_autoptr(DIR) entries = *budget > 0 ? host_list(level->pdata[i]) : NULL;
        for (const struct dirent *entry; *budget > 0 && (entry = host_next(entries)) != NULL;) {
            if (entry->d_type != DT_DIR || g_str_equal(entry->d_name, ".git"))
                continue;
            g_autofree char *path = g_build_filename(level->pdata[i], entry->d_name, NULL);
            --*budget;
            if (!visit(data, path))
                g_ptr_array_add(next, g_steal_pointer(&path));
        }
    }
    return next;
}

/* From the top down. Returns whether one of them is a checkout. */
static bool
visit_way(NearbyVisit *visit, void *data, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    bool is_in_checkout = !g_str_equal(parent, "/") && visit_way(visit, data, parent);
    return visit(data, path) || is_in_checkout;
}

void
nearby_visit(const char *path, NearbyVisit *visit, void *data)
{
    unsigned budget = FOLDERS_MAX;
    GPtrArray *level = g_ptr_array_new();
    g_ptr_array_add(level, (void *)path);
    for (int depth = visit_way(visit, data, path) ? 1 : DEPTH_MAX; depth > 0; depth--) {
        g_autoptr(GPtrArray) above = level;
        level = visit_level(visit, data, above, &budget);
    }
    g_ptr_array_unref(level);
}
