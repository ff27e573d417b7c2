#include "jail/guard/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "jail/guard/secrets/records.h"
#include "jail/sys/host.h"
#include "vault/error.h"

#define PROJECT_FILE "project"
#define PROJECT_FILE_SIZE_MAX 8192
#define HASH_DIGITS 16

static bool
identify(const char *project, guint64 *inode, gint64 *born)
{
    struct statx status;
    g_autofd int fd = host_open_own(project, O_PATH | O_DIRECTORY);
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0)
        return false;
    *born = host_birth(&status);
    *inode = *born != 0 ? status.stx_ino : 0;
    return true;
}

Store *
store_read(const char *folder)
{
    Store *store = g_new0(Store, 1);
    store->folder = g_strdup(folder);

    g_autofree char *file = g_build_filename(folder, PROJECT_FILE, NULL);
    g_autofd int fd = host_open_own(file, O_RDONLY);
    g_autoptr(GString) text = host_read_fd(fd, PROJECT_FILE_SIZE_MAX);
    g_auto(GStrv) fields = g_strsplit(text != NULL ? text->str : "", " ", 3);
    if (g_strv_length(fields) == 3 && fields[2][0] == '/') {
        store->inode = g_ascii_strtoull(fields[0], NULL, 10);
        store->born = g_ascii_strtoll(fields[1], NULL, 10);
        store->project = g_strdup(fields[2]);
    }
    return store;
}

void
store_free(Store *store)
{
    g_free(store->folder);
    g_free(store->project);
    g_free(store);
}

bool
store_is_in_place(const Store *store)
{
    guint64 inode;
    gint64 born;
    if (store->project == NULL)
        return false;
    if (!identify(store->project, &inode, &born))
        return errno != ENOENT && errno != ENOTDIR;
    return inode == store->inode && born == store->born;
}

/* A snapshot of a filesystem has the inodes and birth times of the original. Whichever is launched
 * second has its path's hash in its name. */
char *
store_find(const char *state, const char *project)
{
    guint64 inode = 0;
    gint64 born = 0;
    identify(project, &inode, &born);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, project, -1);
    g_autofree char *by_inode = g_strdup_printf(
        "%s/" STORES_FOLDER "/%" G_GUINT64_FORMAT "-%" G_GINT64_FORMAT, state, inode, born);
    g_autofree char *by_path = g_strdup_printf("%s-%.*s", by_inode, HASH_DIGITS, hash);
    if (born == 0 || access(by_path, F_OK) == 0)
        return g_steal_pointer(&by_path);

    g_autoptr(Store) store = store_read(by_inode);
    bool is_taken = g_strcmp0(store->project, project) != 0 && store_is_in_place(store);
    return is_taken ? g_steal_pointer(&by_path) : g_steal_pointer(&by_inode);
}

bool
store_create(const char *folder, const char *project, GError **error)
{
    g_autoptr(Store) store = store_read(folder);
    if (g_strcmp0(store->project, project) == 0)
        return true;

    identify(project, &store->inode, &store->born);
    g_autofree char *file = g_build_filename(folder, PROJECT_FILE, NULL);
    g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s",
                                            store->inode, store->born, project);
    if (g_mkdir_with_parents(folder, 0700) < 0)
        return fail_with(error, "cannot create %s: %m", folder);
    return g_file_set_contents_full(file, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static int
lock_folder(const char *folder, int how)
{
    g_autofd int fd = host_open_own(folder, O_RDONLY | O_DIRECTORY);
    return fd >= 0 && (flock(fd, how | LOCK_NB) == 0 || errno != EWOULDBLOCK) ? g_steal_fd(&fd)
                                                                              : -1;
}

int
store_hold(const char *folder)
{
    return lock_folder(folder, LOCK_SH);
}

static bool
was_renamed(const Store *store)
{
    g_autofree char *parent = store->born != 0 ? g_path_get_dirname(store->project) : NULL;
    g_autoptr(DIR) folder = parent != NULL ? host_list(parent) : NULL;
    for (const struct dirent *entry; (entry = host_next(folder)) != NULL;) {
        if (entry->d_ino != store->inode)
            continue;
        g_autofree char *path = g_build_filename(parent, entry->d_name, NULL);
        if (store_is_in_place(&(Store){NULL, path, store->inode, store->born}))
            return true;
    }
    return false;
}

GPtrArray *
stores_list_orphans(const char *state)
{
    GPtrArray *orphans = g_ptr_array_new_with_free_func((GDestroyNotify)store_free);
    g_autofree char *top = g_build_filename(state, STORES_FOLDER, NULL);
    g_autoptr(GDir) names = g_dir_open(top, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;) {
        g_autofree char *folder = g_build_filename(top, name, NULL);
        g_autoptr(Store) store = store_read(folder);
        g_autofd int lock =
            store_is_in_place(store) || was_renamed(store) ? -1 : lock_folder(folder, LOCK_EX);
        if (lock >= 0)
            g_ptr_array_add(orphans, g_steal_pointer(&store));
    }
    return orphans;
}

bool
store_remove(const Store *store, GError **error)
{
    g_autofd int lock = lock_folder(store->folder, LOCK_EX);
    g_autoptr(Store) now = store_read(store->folder);
    if (lock < 0 || store_is_in_place(now))
        return true;
    if (!records_hand_on(store->folder, error))
        return false;

    g_autoptr(GDir) names = g_dir_open(store->folder, 0, NULL);
    for (const char *name; names != NULL && (name = g_dir_read_name(names)) != NULL;)
        unlinkat(lock, name, 0);
    return rmdir(store->folder) == 0 ||
           fail_with(error, "cannot remove %s: %m. Remove it by hand.", store->folder);
}
