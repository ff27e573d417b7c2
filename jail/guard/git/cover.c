#include "jail/guard/git/cover.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/guard/git/own.h"
#include "jail/guard/protected.h"
#include "jail/guard/report.h"
#include "jail/guard/secrets/secrets.h"
#include "jail/guard/view.h"
#include "jail/policy/git/tokens.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/host.h"

GString *
git_cover_hide_tokens(const char *path, const GString *real)
{
    const View *view = views_find(path);
    return view != NULL && view->scan_level != SCAN_LEVEL_CHANGES && !secrets_is_lifted(path)
               ? git_tokens_hide(real)
               : NULL;
}

/* A config that is replaced gets the same copy again. The caller owns the path. */
static char *
copy_of(const char *folder, const char *path)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, path, -1);
    return g_strconcat(folder, "/git-config-", hash, NULL);
}

static bool
write_copy(int fd, const GString *text)
{
    g_autoptr(GString) old = host_read_fd(fd, 2 * (size_t)GIT_CONFIG_SIZE_MAX);
    return (old != NULL && g_string_equal(old, text)) || host_overwrite(fd, text);
}

bool
git_cover_update(const char *path)
{
    g_autoptr(GString) real =
        views_find(path) != NULL ? host_read(path, GIT_CONFIG_SIZE_MAX) : NULL;
    g_autoptr(GString) hidden = real != NULL ? git_cover_hide_tokens(path, real) : NULL;
    if (guard_conf.launch_dir == NULL || real == NULL || protected_covers(path))
        return hidden != NULL;

    const GString *visible = hidden != NULL ? hidden : real;
    bool may_have_layer =
        g_str_has_suffix(path, "/config") || g_str_has_suffix(path, "/config.worktree");
    g_autoptr(GString) layer = may_have_layer ? git_own_read_layer(path) : g_string_new(NULL);
    g_autoptr(GString) layered = git_layer_apply(visible, layer);
    bool is_needed = hidden != NULL || layered != NULL;
    g_autofree char *copy = copy_of(guard_conf.launch_dir, path);
    g_autofree char *inside = copy_of(LAUNCH_DIR_INSIDE, path);
    g_autofd int fd = host_open_own(copy, O_RDWR | (is_needed ? O_CREAT : 0));
    if ((is_needed || fd >= 0) &&
        (!write_copy(fd, layered != NULL ? layered : visible) ||
         (is_needed && !views_replace(path, NULL, inside,
                                      layered != NULL ? MOUNT_KIND_COVERED : MOUNT_KIND_MASKED))))
        report_failure("cover", path);
    return hidden != NULL;
}

static bool
is_covered(const char *path)
{
    g_autofree char *inside = copy_of(LAUNCH_DIR_INSIDE, path);
    return !protected_is_locked(path) && views_shows(path, inside, MOUNT_KIND_COVERED);
}

bool
git_cover_remove(const char *path)
{
    g_autoptr(GString) real = is_covered(path) ? host_read(path, GIT_CONFIG_SIZE_MAX) : NULL;
    g_autoptr(GString) hidden = real != NULL ? git_cover_hide_tokens(path, real) : NULL;
    if (real == NULL || hidden != NULL)
        return false;
    views_unlock(path);
    return true;
}

/* A git that read the start of one text and the end of the next could find any key there. With the
 * lease, nobody else has the file open, and an open waits until @fd is closed. */
static bool
shut_out_readers(int fd)
{
    for (int tries = 0; fcntl(fd, F_SETLEASE, F_WRLCK) < 0; tries++) {
        if (errno != EAGAIN || tries == HOST_LEASE_TRIES)
            return false;
        g_usleep(HOST_LEASE_MICROSECONDS);
    }
    return true;
}

/* A new file with a token would lie open to the Jail until it was covered. */
bool
git_cover_replace(int folder, const char *path, const GString *text, const struct statx *like)
{
    if (git_cover_remove(path))
        return host_put(folder, basename(path), text, like);
    if (!is_covered(path)) {
        errno = EBUSY;
        return false;
    }
    g_autofd int fd = host_open(path, O_WRONLY);
    return fd >= 0 && shut_out_readers(fd) && host_overwrite(fd, text);
}
