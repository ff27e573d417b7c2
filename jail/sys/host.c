#include "jail/sys/host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/sys/path.h"

/* The kernel says the same of a rename meanwhile as of a lease, which a Jail may hold for long. */
#define RACE_TRIES 1000
#define WASTED_WAITS_MAX 3

typedef struct {
    const char *path;
    int fd;
} Followed;

static int root = AT_FDCWD;
static GSList *followed;

bool
host_init(void)
{
    root = open("/", O_PATH | O_CLOEXEC);
    return root >= 0;
}

bool
host_follow(const char *path)
{
    Followed folder = {path, host_open_below(root, path + 1, O_PATH | O_DIRECTORY)};
    if (folder.fd >= 0)
        g_atomic_pointer_set(&followed,
                             g_slist_prepend(followed, g_memdup2(&folder, sizeof folder)));
    return folder.fd >= 0;
}

static int
without_waiting(int flags)
{
    return flags | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY);
}

int
host_open_own(const char *path, int flags)
{
    unsigned resolve = root != AT_FDCWD ? RESOLVE_IN_ROOT : 0;
    int fd, tries = 0;
    do
        fd = path_open_resolving(root, path, without_waiting(flags), resolve);
    while (fd < 0 && errno == EAGAIN && resolve != 0 && ++tries < RACE_TRIES);
    return fd;
}

/* Only a file's owner may leave its access time alone. */
int
host_open_below(int folder, const char *path, int flags)
{
    flags = without_waiting(flags) | O_NOFOLLOW;
    int fd = path_open_below(folder, path, flags | (flags & O_PATH ? 0 : O_NOATIME));
    return fd < 0 && errno == EPERM ? path_open_below(folder, path, flags) : fd;
}

/* The folder from which @path is looked up, and the rest of it. The latest one counts. */
static int
find_start(const char **path)
{
    Followed start = {"", root};
    for (const GSList *item = g_atomic_pointer_get(&followed); item != NULL; item = item->next) {
        const Followed *folder = item->data;
        if (path_is_within(*path, folder->path)) {
            start = *folder;
            break;
        }
    }
    *path += strlen(start.path);
    *path += start.fd != AT_FDCWD ? strspn(*path, "/") : 0;
    return start.fd;
}

/* Another guard holds a lease for a moment. A Jail may hold many, for long, so the waits that end
 * in vain are counted together. */
int
host_open(const char *path, int flags)
{
    static int wasted;
    int start = find_start(&path);
    int fd = host_open_below(start, path, flags);
    for (int tries = 0;
         fd < 0 && errno == EWOULDBLOCK && g_atomic_int_get(&wasted) < WASTED_WAITS_MAX; tries++) {
        if (tries == HOST_LEASE_TRIES) {
            g_atomic_int_inc(&wasted);
            break;
        }
        g_usleep(HOST_LEASE_MICROSECONDS);
        fd = host_open_below(start, path, flags);
    }
    return fd;
}

bool
host_stat_below(int folder, const char *name, struct statx *status)
{
    *status = (struct statx){0};
    return folder >= 0 && statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
                                STATX_BASIC_STATS | STATX_BTIME, status) == 0;
}

bool
host_stat(const char *path, struct statx *status)
{
    int start = find_start(&path);
    if (start >= 0 && strchr(path, '/') == NULL)
        return host_stat_below(start, path, status);
    g_autofd int fd = host_open_below(start, path, O_PATH);
    return host_stat_below(fd, "", status);
}

bool
host_is_read_only(int folder)
{
    return faccessat(folder, ".", W_OK, AT_EACCESS) < 0 && errno == EROFS;
}

bool
host_is_same_file(const struct statx *one, const struct statx *other)
{
    return one->stx_ino == other->stx_ino && one->stx_dev_major == other->stx_dev_major &&
           one->stx_dev_minor == other->stx_dev_minor;
}

gint64
host_birth(const struct statx *status)
{
    return status->stx_mask & STATX_BTIME ? host_nanoseconds(status->stx_btime) : 0;
}

char *
host_identify(const struct statx *status)
{
    return g_strdup_printf("%llu %" G_GINT64_FORMAT, status->stx_ino, host_birth(status));
}

unsigned
host_type(const char *path)
{
    struct statx status;
    return host_stat(path, &status) ? status.stx_mode & S_IFMT : 0;
}

static DIR *
list(int opened)
{
    g_autofd int fd = opened;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (folder != NULL)
        g_steal_fd(&fd);
    return folder;
}

DIR *
host_list(const char *path)
{
    return list(host_open(path, O_RDONLY | O_DIRECTORY));
}

DIR *
host_list_below(int folder, const char *path)
{
    return list(host_open_below(folder, path, O_RDONLY | O_DIRECTORY));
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

bool
host_is_empty(const char *path)
{
    g_autoptr(DIR) entries = host_list(path);
    return entries != NULL && host_next(entries) == NULL;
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

GString *
host_read_below(int folder, const char *path, size_t limit)
{
    g_autofd int fd = host_open_below(folder, path, O_RDONLY);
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

/* The room is taken first. Blank lines pad it until it is cut to size, so that it is never seen
 * with an old end. */
bool
host_overwrite(int fd, const GString *text)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (text->len > (size_t)status.st_size &&
         fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)text->len) < 0 && errno != EOPNOTSUPP))
        return false;

    g_autoptr(GString) padded = g_string_new_len(text->str, (gssize)text->len);
    while (padded->len < (size_t)status.st_size)
        g_string_append_c(padded, '\n');
    errno = ENOSPC;
    return pwrite(fd, padded->str, padded->len, 0) == (ssize_t)padded->len &&
           ftruncate(fd, (off_t)text->len) == 0;
}

/* Gives the @draft its @name if it @is_whole, and otherwise removes it. */
static bool
finish_draft(int folder, const char *draft, const char *name, unsigned flags, bool is_whole)
{
    if (is_whole && (renameat2(folder, draft, folder, name, flags) == 0 ||
                     (errno == EINVAL && renameat(folder, draft, folder, name) == 0)))
        return true;
    int cause = errno;
    unlinkat(folder, draft, 0);
    errno = cause;
    return false;
}

bool
host_put(int folder, const char *name, const GString *text, const struct statx *like)
{
    g_autofree char *draft = g_strdup_printf("%08x" HOST_DRAFT, g_random_int());
    g_autofd int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;

    errno = ENOSPC;
    bool is_whole = write(fd, text->str, text->len) == (ssize_t)text->len;
    if (is_whole && like != NULL) {
        fchmod(fd, (like->stx_mode & ACCESSPERMS) | S_IRUSR);
        futimens(fd, (struct timespec[]){{0, UTIME_OMIT},
                                         {like->stx_mtime.tv_sec, like->stx_mtime.tv_nsec}});
    }
    return finish_draft(folder, draft, name, 0, is_whole && close(g_steal_fd(&fd)) == 0);
}

bool
host_create(int folder, const char *name, const char *text)
{
    g_autofree char *draft = g_strdup_printf("%08x" HOST_DRAFT, g_random_int());
    g_autofd int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd >= 0 && finish_draft(folder, draft, name, RENAME_NOREPLACE,
                                   dprintf(fd, "%s", text) >= 0 && fsync(fd) == 0);
}

int
host_open_parent(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return host_open(folder, O_PATH | O_DIRECTORY);
}

int
host_make_folders(int top, const char *path, unsigned mode)
{
    int fd = host_open_below(top, path, O_PATH | O_DIRECTORY);
    if (fd >= 0 || errno != ENOENT || *path == '\0')
        return fd;

    const char *name = basename(path);
    g_autofree char *above = g_strndup(path, (size_t)(name - path) - (name > path));
    g_autofd int parent = host_make_folders(top, above, mode);
    if (parent < 0 || (mkdirat(parent, name, mode) < 0 && errno != EEXIST))
        return -1;
    return host_open_below(parent, name, O_PATH | O_DIRECTORY);
}

bool
host_replace(const char *path, const GString *text, bool durably)
{
    const char *name = basename(path);
    g_autofree char *draft = g_strconcat(name, ".new", NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofd int folder = host_open_own(parent, O_PATH | O_DIRECTORY);
    g_autofd int fd =
        folder >= 0 ? openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    return finish_draft(folder, draft, name, 0,
                        fd >= 0 && write(fd, text->str, text->len) == (ssize_t)text->len &&
                            (!durably || fsync(fd) == 0));
}

bool
host_is_aliased(int folder, const char *name)
{
    struct statx status;
    g_autofree char *other = g_strdup(name);
    for (char *at = other; *at != '\0'; at++)
        *at = g_ascii_islower(*at) ? g_ascii_toupper(*at) : g_ascii_tolower(*at);
    if (g_str_equal(other, name) || !host_stat_below(folder, other, &status))
        return false;

    g_autoptr(DIR) entries = host_list_below(folder, "");
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;)
        if (g_str_equal(entry->d_name, other))
            return false;
    return entries != NULL && host_stat_below(folder, other, &status);
}

gint64
host_nanoseconds(struct statx_timestamp time)
{
    return (gint64)((guint64)time.tv_sec * 1000000000 + time.tv_nsec);
}
