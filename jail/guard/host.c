#include "jail/guard/host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int root = AT_FDCWD;

bool
host_init(void)
{
    root = open("/", O_PATH | O_CLOEXEC);
    return root >= 0;
}

static int
open_resolving(const char *path, int flags, unsigned resolve)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = resolve,
    };
    int fd;
    do
        fd = (int)syscall(SYS_openat2, root, path + (root != AT_FDCWD && path[1] != '\0'), &how,
                          sizeof how);
    while (fd < 0 && errno == EAGAIN && resolve == RESOLVE_IN_ROOT);
    return fd;
}

int
host_open_own(const char *path, int flags)
{
    return open_resolving(path, flags, root != AT_FDCWD ? RESOLVE_IN_ROOT : 0);
}

int
host_open(const char *path, int flags)
{
    return open_resolving(g_str_equal(path, "/") ? "/." : path, flags | O_NOFOLLOW,
                          RESOLVE_NO_SYMLINKS);
}

bool
host_stat(const char *path, struct statx *status)
{
    g_autofd int fd = host_open(path, O_PATH);
    *status = (struct statx){0};
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) == 0;
}

unsigned
host_type(const char *path)
{
    struct statx status;
    return host_stat(path, &status) ? status.stx_mode & S_IFMT : 0;
}

DIR *
host_list(const char *path)
{
    g_autofd int fd = host_open(path, O_RDONLY | O_DIRECTORY);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder != NULL)
        g_steal_fd(&fd);
    return folder;
}

const struct dirent *
host_next(DIR *folder)
{
    for (struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        struct stat status;
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry->d_type = IFTODT(status.st_mode);
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            return entry;
    }
    return NULL;
}

GString *
host_read_fd(int fd, size_t limit)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return NULL;
    errno = EFBIG;
    if (!S_ISREG(status.st_mode) || (size_t)status.st_size > limit)
        return NULL;

    g_autoptr(GString) text = g_string_set_size(g_string_new(NULL), (size_t)status.st_size);
    ssize_t count = pread(fd, text->str, text->len, 0);
    return count >= 0 ? g_string_truncate(g_steal_pointer(&text), (size_t)count) : NULL;
}

GString *
host_read(const char *path, size_t limit)
{
    g_autofd int fd = host_open(path, O_RDONLY);
    return host_read_fd(fd, limit);
}

char *
host_read_link(const char *path)
{
    char text[PATH_MAX] = "";
    g_autofd int fd = host_open(path, O_PATH);
    g_autofree char *folder = g_path_get_dirname(path);
    return fd >= 0 && readlinkat(fd, "", text, sizeof text - 1) > 0
               ? g_canonicalize_filename(text, folder)
               : NULL;
}

/* Padded with blank lines until it is cut to size, so that it is never seen with an old end. */
bool
host_overwrite(const char *path, const GString *text)
{
    struct stat status;
    g_autofd int fd = host_open(path, O_WRONLY);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;

    g_autoptr(GString) padded = g_string_new_len(text->str, (gssize)text->len);
    while (padded->len < MIN((size_t)status.st_size, 1U << 20))
        g_string_append_c(padded, '\n');
    return pwrite(fd, padded->str, padded->len, 0) == (ssize_t)padded->len &&
           ftruncate(fd, (off_t)text->len) == 0;
}

static int
open_folder_of(const char *path, int (*opener)(const char *, int))
{
    g_autofree char *folder = g_path_get_dirname(path);
    return opener(folder, O_PATH | O_DIRECTORY);
}

bool
host_replace(const char *path, const GString *text, bool durably)
{
    const char *name = strrchr(path, '/') + 1;
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    g_autofd int folder = open_folder_of(path, host_open_own);
    g_autofd int fd =
        folder >= 0 ? openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd >= 0 && write(fd, text->str, text->len) == (ssize_t)text->len &&
        (!durably || fsync(fd) == 0) && renameat(folder, draft, folder, name) == 0)
        return true;

    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}

bool
host_set_aside(const char *path, const char *ending)
{
    const char *name = strrchr(path, '/') + 1;
    g_autofree char *aside = g_strconcat(name, ending, NULL);
    g_autofree char *unique =
        g_strdup_printf("%s.%" G_GINT64_FORMAT "%s", name, g_get_real_time(), ending);
    g_autofd int folder = open_folder_of(path, host_open);
    return folder >= 0 && (renameat(folder, name, folder, aside) == 0 ||
                           renameat(folder, name, folder, unique) == 0);
}

bool
host_remove(const char *path)
{
    g_autofd int folder = open_folder_of(path, host_open);
    return folder >= 0 && unlinkat(folder, strrchr(path, '/') + 1, 0) == 0;
}

gint64
host_nanoseconds(struct statx_timestamp time)
{
    return (gint64)((guint64)time.tv_sec * 1000000000 + time.tv_nsec);
}
