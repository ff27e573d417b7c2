#include "launcher/host/moves.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "accounts/disk.h"

/* The device is no part of it, since its number may change at any boot. */
char *
moves_identify(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME) || status.stx_btime.tv_sec <= 0)
        return NULL;
    return g_strdup_printf("%llu-%lld.%09u", status.stx_ino, status.stx_btime.tv_sec,
                           status.stx_btime.tv_nsec);
}

static char *
link_path(const Places *places, const char *path)
{
    g_autofree char *identity = moves_identify(path);
    return identity != NULL ? g_build_filename(places->state, "moves", identity, NULL) : NULL;
}

char *
moves_last_path(const Places *places, const char *path)
{
    g_autofree char *link = link_path(places, path);
    g_autofree char *last = link != NULL ? g_file_read_link(link, NULL) : NULL;
    return g_strcmp0(last, path) != 0 ? g_steal_pointer(&last) : NULL;
}

/* People leave a link at the old path. */
char *
moves_origin(const Places *places, const char *path)
{
    g_autofree char *last = moves_last_path(places, path);
    g_autofd int still = last != NULL ? path_open_real(last, O_PATH | O_DIRECTORY) : -1;
    return still < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
               ? g_steal_pointer(&last)
               : NULL;
}

void
moves_note(const Places *places, const char *path)
{
    g_autofree char *link = link_path(places, path);
    if (link != NULL && faccessat(AT_FDCWD, link, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        disk_place_link(path, link);
}

void
moves_finish(const Places *places, const char *path)
{
    g_autofree char *link = link_path(places, path);
    if (link != NULL)
        disk_place_link(path, link);
}
