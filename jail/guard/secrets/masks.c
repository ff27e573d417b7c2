#include "jail/guard/secrets/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "jail/guard/report.h"
#include "jail/guard/secrets/env-file.h"
#include "jail/guard/view.h"
#include "jail/policy/secret-rules.h"
#include "jail/sys/host.h"

/* No mode stops the root of a container, nor a test of the size. */
#define CLOSED_TEXT "slop has masked this file. The user can show it with: slop unmask\n"

#define FOLDER "/.slop"

/* A program keeps these, so that it fails, and is not passed over. */
#define EXECUTE_BITS 0111

static GMutex lock;
static int folder = -1; /* that one, writable; from the first mask on */
static GHashTable *names;

/* By inode, since a mount goes along when the host renames its file. */
static char *
mask_of(const struct statx *status)
{
    return g_strdup_printf(FOLDER "/mask-%u.%u.%llu", status->stx_dev_major, status->stx_dev_minor,
                           status->stx_ino);
}

static GString *
read_mask(const char *mask)
{
    return host_read_below(folder, basename(mask), G_MAXSIZE);
}

/* Loaders pass over a file that they cannot open, so the user is told; but not of a .env.gpg. */
static GString *
copy_new(const char *path, bool is_suspect)
{
    const char *name = basename(path);
    g_autoptr(GString) text = env_file_is_named(name) ? host_read(path, RULES_CONTENT_MAX) : NULL;
    unsigned line = 0;
    g_autoptr(GString) copy = text != NULL ? env_file_mask(text, is_suspect, &line) : NULL;
    if (line > 0 && strchr(text->str, '=') != NULL && (line > 1 || strrchr(name, '.') == name))
        report_warning(
            "%.300s is masked, and cannot be opened at all, since its line %u is not plainly NAME=VALUE. Quote the value there, or see: slop unmask",
            path, line);
    return copy != NULL && rules_judge_content("", copy->str, copy->len) == NULL
               ? g_steal_pointer(&copy)
               : NULL;
}

/* Only if it differs: a development server starts again when its .env is written. */
static bool
write_mask(const char *mask, const GString *copy, const struct statx *like)
{
    g_autoptr(GString) closed = g_string_new(CLOSED_TEXT);
    const GString *text = copy != NULL ? copy : closed;
    g_autoptr(GString) before = read_mask(mask);
    if (before != NULL && g_string_equal(before, text))
        return true;

    /* The Jail may hold a lease on it. */
    g_autofd int fd =
        openat(folder, basename(mask), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0);
    struct timespec times[] = {{0, UTIME_OMIT}, {like->stx_mtime.tv_sec, like->stx_mtime.tv_nsec}};
    return fd >= 0 && (copy != NULL || fchmod(fd, like->stx_mode & EXECUTE_BITS) == 0) &&
           host_overwrite(fd, text) &&
           (copy == NULL || fchmod(fd, like->stx_mode & ACCESSPERMS) == 0) &&
           futimens(fd, times) == 0;
}

static bool
note_name(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (names == NULL) {
        names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        folder = views_open_writable(FOLDER);
    }
    g_hash_table_add(names, g_strdup(basename(path)));
    return folder >= 0;
}

bool
masks_mount(const char *path, bool is_suspect)
{
    struct statx status;
    if (!host_stat(path, &status))
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EACCES;

    g_autoptr(GString) copy = copy_new(path, is_suspect);
    g_autofree char *mask = mask_of(&status);
    return !S_ISREG(status.stx_mode) || (note_name(path) && write_mask(mask, copy, &status) &&
                                         views_replace(path, &status, mask, MOUNT_KIND_MASKED));
}

/* Where the mask on @path would be, or NULL. The caller owns it. */
static char *
find_mask(const char *path)
{
    struct statx status;
    return host_stat(path, &status) ? mask_of(&status) : NULL;
}

void
masks_remove(const char *path)
{
    g_autofree char *mask = find_mask(path);
    if (mask != NULL)
        views_unmask(path, mask);
}

GString *
masks_read(const char *path)
{
    g_autofree char *mask = find_mask(path);
    return mask != NULL && folder >= 0 ? read_mask(mask) : NULL;
}

bool
masks_cover(const char *path)
{
    g_autofree char *mask = find_mask(path);
    return mask != NULL && views_shows(path, mask, MOUNT_KIND_MASKED);
}

bool
masks_may_cover(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    return names != NULL && g_hash_table_contains(names, basename(path));
}

CallResult
masks_explain(const JailCall *call)
{
    bool changes = call->kind == CALL_OPEN || call->kind == CALL_RENAME;
    g_autofree char *path = changes && masks_may_cover(call->target.name)
                                ? views_trace(call->target.folder, call->target.name)
                                : NULL;
    if (path == NULL || !masks_cover(path))
        return CALL_GOES_ON;
    return call_with_message(
        CALL_GOES_ON,
        "BLOCKED: %.300s is masked, and cannot be changed. Ask the user to change it, or for `slop unmask`.",
        path);
}
