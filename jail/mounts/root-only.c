#include "jail/mounts/root-only.h"

#include <errno.h>
#include <unistd.h>

#include "jail/policy/steps.h"
#include "jail/policy/system.h"
#include "jail/sys/host.h"
#include "jail/sys/mount.h"
#include "jail/sys/namespace.h"

#define SEARCH_SECONDS 25 /* the launcher waits a little longer */
#define SEARCH_DEPTH_MAX 64
#define STEPS_MAX 20000 /* each is a mount, of which the kernel allows 100,000 */

typedef struct {
    GPtrArray *plan;
    GHashTable *targets; /* of the Steps that it came with */
    gint64 deadline;
} TreeSearch;

/* Private, or a mount on it would appear on the host, and one of the host's here with its owners.
 */
static int
clone_unmapped(int tree, int mapping)
{
    struct mount_attr how = {
        .attr_set = MOUNT_NO_PRIVILEGES | MOUNT_ATTR_RDONLY | MOUNT_ATTR_IDMAP,
        .propagation = MS_PRIVATE,
        .userns_fd = (unsigned)mapping,
    };
    return mapping >= 0 ? mount_clone_as(tree, MOUNT_RECURSIVE, how) : -1;
}

/* Masks what is not for every user in the @folder at @path, and in those up to @depth below it;
 * whatever cannot be looked at too. What another Step mounts over is passed by: a mask beneath it
 * would keep the file from being renamed. Returns false if a limit is reached. */
static bool
search_folder(TreeSearch *search, DIR *folder, const char *path, int depth)
{
    for (const struct dirent *entry; (entry = host_next(folder)) != NULL;) {
        struct stat status = {0};
        if (entry->d_type == DT_LNK ||
            (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
             errno == ENOENT))
            continue;
        bool is_public = system_mode_is_public(status.st_mode);
        bool is_folder = entry->d_type == DT_DIR;
        if (is_public && (!is_folder || depth == 0))
            continue;

        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (g_hash_table_contains(search->targets, below))
            continue;
        g_autoptr(DIR) inner =
            is_public && depth > 1 ? host_list_below(dirfd(folder), entry->d_name) : NULL;
        if (inner == NULL)
            steps_add(search->plan, is_folder ? STEP_COVER : STEP_MASK, below, NULL);
        else if (!search_folder(search, inner, below, depth - 1))
            return false;
    }
    return search->plan->len <= STEPS_MAX && g_get_monotonic_time() < search->deadline;
}

/* Nix and Guix make all that they have finished readable, and may have millions of files. */
static bool
search_tree(TreeSearch *search, int tree, const char *path, GError **error)
{
    g_autoptr(DIR) folder = host_list_below(tree, "");
    int depth = g_str_has_suffix(path, "/store") ? 0 : SEARCH_DEPTH_MAX;
    if (folder != NULL && search_folder(search, folder, path, depth))
        return true;
    return fail_with(
        error, "cannot hide what only root may read in %s: %s. Launch as an ordinary user", path,
        folder == NULL ? "it cannot be listed" : "there is too much to search or to mask");
}

bool
root_only_exclude(GPtrArray *plan, GError **error)
{
    g_autoptr(GHashTable) targets = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) trees = g_ptr_array_new();
    for (unsigned i = 0; i < plan->len; i++) {
        Step *step = plan->pdata[i];
        g_hash_table_add(targets, step->target);
        if (step->is_roots)
            g_ptr_array_add(trees, step);
    }

    g_autofd int mapping = trees->len > 0 ? namespace_new_without_owners() : -1;
    TreeSearch search = {plan, targets, g_get_monotonic_time() + SEARCH_SECONDS * G_USEC_PER_SEC};
    for (unsigned i = 0; i < trees->len; i++) {
        Step *step = trees->pdata[i];
        g_autofd int tree = open(step->source, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if ((step->fd = clone_unmapped(tree, mapping)) >= 0)
            step->is_base = false; /* it goes on top of bubblewrap's */
        else if (!search_tree(&search, tree, step->target, error))
            return false;
    }
    steps_sort(plan);
    return true;
}
