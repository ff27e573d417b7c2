#include "accounts/disk.h"

#include <errno.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <unistd.h>

static const struct {
    int cause;
    const char *advice;
} remedies[] = {
    {ENOSPC, "Free some space there."},
    {EDQUOT, "Free some space there."},
    {EROFS, "Mount it writable."},
    {EACCES, "Check its owner and mode, and its folder's."},
};

bool
disk_place_link(const char *text, const char *link)
{
    g_autofree char *present = g_file_read_link(link, NULL);
    if (g_strcmp0(present, text) == 0)
        return true;

    g_autofree char *folder = g_path_get_dirname(link);
    g_autofree char *draft = g_strdup_printf("%s.%d", link, getpid());
    unlink(draft);
    return g_mkdir_with_parents(folder, 0700) == 0 && symlink(text, draft) == 0 &&
           g_rename(draft, link) == 0;
}

char *
disk_advise(const char *message)
{
    for (size_t i = 0; i < G_N_ELEMENTS(remedies); i++)
        if (g_str_has_suffix(message, g_strerror(remedies[i].cause)))
            return g_strconcat(message, ". ", remedies[i].advice, NULL);
    return g_strdup(message);
}
