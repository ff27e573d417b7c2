#include "accounts/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DEPTH_MAX 256

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

static DIR *
open_directory(int parent, const char *name, int depth)
{
    int fd = depth > DEPTH_MAX
                 ? -1
                 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd >= 0 ? fdopendir(fd) : NULL;
    if (directory == NULL)
        g_clear_fd(&fd, NULL);
    return directory;
}

static const char *
next_name(DIR *directory)
{
    const struct dirent *entry;
    while (directory != NULL && (entry = readdir(directory)) != NULL)
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

static bool
remove_entry(int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR || fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0)
        return false;

    g_autoptr(DIR) directory = open_directory(parent, name, depth);
    for (const char *inner; (inner = next_name(directory)) != NULL;)
        remove_entry(dirfd(directory), inner, depth + 1);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool
tree_remove(const char *path)
{
    return remove_entry(AT_FDCWD, path, 0);
}

static void
measure_entry(int parent, const char *name, int depth, TreeSize *size)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        size->files += errno != ENOENT;
        return;
    }

    g_autoptr(DIR) directory = open_directory(parent, name, depth);
    if (directory == NULL) {
        size->files++;
        size->links += S_ISLNK(status.st_mode);
        size->bytes += status.st_size;
        return;
    }
    for (const char *inner; (inner = next_name(directory)) != NULL;)
        measure_entry(dirfd(directory), inner, depth + 1, size);
}

TreeSize
tree_measure(const char *path)
{
    TreeSize size = {0};
    measure_entry(AT_FDCWD, path, 0, &size);
    return size;
}

int
tree_make_folder(const char *top, const char *below, mode_t mode)
{
    g_auto(GStrv) names = g_strsplit(below, "/", -1);
    int fd = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (char **name = names; fd >= 0 && *name != NULL; name++) {
        g_autofd int parent = fd;
        fd = mkdirat(parent, *name, mode) == 0 || errno == EEXIST
                 ? openat(parent, *name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    }
    return fd;
}
