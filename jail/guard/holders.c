#include "jail/guard/holders.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "jail/sys/host.h"

FileId
file_id_of(const struct statx *status)
{
    return (FileId){makedev(status->stx_dev_major, status->stx_dev_minor), status->stx_ino};
}

static unsigned
hash_id(const void *id)
{
    return (unsigned)((const FileId *)id)->inode;
}

static gboolean
are_equal(const void *a, const void *b)
{
    const FileId *one = a, *other = b;
    return one->device == other->device && one->inode == other->inode;
}

GHashTable *
file_id_table_new(GDestroyNotify free_key, GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_id, are_equal, free_key, free_value);
}

static DIR *
list(const char *path)
{
    g_autofd int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 ? fdopendir(g_steal_fd(&fd)) : NULL;
}

/* The mode of a descriptor's link is that of its open. */
static void
count_descriptors(GHashTable *counts, const char *process)
{
    g_autofree char *path = g_strconcat("/proc/", process, "/fd", NULL);
    g_autoptr(DIR) links = list(path);
    for (const struct dirent *entry; (entry = host_next(links)) != NULL;) {
        struct stat link;
        struct statx status;
        if (statx(dirfd(links), entry->d_name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO,
                  &status) < 0 ||
            !S_ISREG(status.stx_mode) ||
            fstatat(dirfd(links), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) < 0 ||
            !(link.st_mode & S_IWUSR))
            continue;
        FileId id = file_id_of(&status);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, &id));
        g_hash_table_insert(counts, g_memdup2(&id, sizeof id), GUINT_TO_POINTER(count + 1));
    }
}

GHashTable *
holders_count(void)
{
    GHashTable *counts = file_id_table_new(g_free, NULL);
    g_autoptr(DIR) processes = list("/proc");
    for (const struct dirent *entry; (entry = host_next(processes)) != NULL;)
        if (g_ascii_isdigit(entry->d_name[0]))
            count_descriptors(counts, entry->d_name);
    return counts;
}

/* The working directory is the host's /proc/self/fd. The file says "running", or in which call the
 * thread sleeps. */
bool
holders_is_past_open(pid_t thread)
{
    char text[16] = "";
    g_autofree char *path = g_strdup_printf("../../%d/syscall", thread);
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return errno == ENOENT || errno == ESRCH;

    char *end;
    long number = strtol(text, &end, 10);
#ifdef SYS_open
    if (number == SYS_open || number == SYS_creat)
        return false;
#endif
    return end != text && number != SYS_openat && number != SYS_openat2;
}
