#include "broker/live.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "accounts/tree.h"

#define READ_SECONDS 2

Live
live_make(const char *logins, const char *name, const char *file)
{
    Live live = {
        .directory = g_build_filename(logins, name, NULL),
        .marker = g_build_filename(logins, name, "file", NULL),
        .unfilled = g_build_filename(logins, name, "unfilled", NULL),
        .shared = g_build_filename(logins, name, "live", NULL),
        .folder = -1,
    };
    live.file = file != NULL ? g_strdup(file) : g_file_read_link(live.marker, NULL);
    return live;
}

void
live_clear(Live *live)
{
    g_free(live->directory);
    g_free(live->marker);
    g_free(live->unfilled);
    g_free(live->shared);
    g_clear_fd(&live->folder, NULL);
    g_free(live->file);
}

void
live_remove(const Live *live)
{
    unlink(live->marker);
    if (!tree_remove(live->directory)) {
        g_autofree char *aside = g_strdup_printf("%s@%08x", live->directory, g_random_int());
        g_rename(live->directory, aside);
    }
}

static gint64
changed_at(const struct stat *status)
{
    return status->st_mtim.tv_sec * G_TIME_SPAN_SECOND + status->st_mtim.tv_nsec / 1000;
}

bool
live_is_in_place(const Live *live)
{
    struct stat named, held;
    return lstat(live->shared, &named) == 0 && fstat(live->folder, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool
live_read(const Live *live, int folder, Secret **content, gint64 *written_at, GError **error)
{
    struct stat status;
    g_autofd int fd =
        openat(folder, live->file, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && lstat(live->marker, &status) == 0 && live_is_in_place(live) &&
        fstat(folder, &status) == 0) {
        *written_at = changed_at(&status);
        return true;
    }
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return fail_with(error, "it is not a plain, readable file");

    *written_at = changed_at(&status);
    g_autoptr(Secret) bytes = secret_read(fd, LOGIN_SIZE_MAX, READ_SECONDS, false, error);
    if (bytes != NULL && bytes->length == 0)
        fail_with(error, "it is empty");
    else
        *content = g_steal_pointer(&bytes);
    return *content != NULL;
}

static bool
refuse_unwritten(const Live *live, GError **error)
{
    return fail_with(error, "cannot write the live login in %s: %m", live->shared);
}

/* By way of a name that no Jail can reach, so that none sees half a file or plants a link. */
bool
live_write(const Live *live, const Secret *content, GError **error)
{
    g_autofree char *path = g_build_filename(live->shared, live->file, NULL);
    g_autofree char *draft = g_build_filename(live->directory, "draft", NULL);
    if (content == NULL)
        return tree_remove(path) || refuse_unwritten(live, error);

    g_autofd int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (fd >= 0 && secret_write(content, fd) && g_rename(draft, path) == 0) ||
           refuse_unwritten(live, error);
}

bool
live_create(const Live *live, const Secret *content, bool unfilled, GError **error)
{
    live_remove(live);
    if (mkdir(live->directory, 0700) < 0 || mkdir(live->shared, 0700) < 0 ||
        (unfilled && mknodat(AT_FDCWD, live->unfilled, S_IFREG | 0600, 0) < 0))
        return refuse_unwritten(live, error);
    return (unfilled || live_write(live, content, error)) &&
           (symlink(live->file, live->marker) == 0 || refuse_unwritten(live, error));
}
