/* What the code uses from GLib 2.76, for distributions that ship 2.74. The build includes this
 * file before each source file that uses GLib. */
#pragma once

#include <glib.h>
#include <glib/gstdio.h>

#if !GLIB_CHECK_VERSION(2, 76, 0)
#include <errno.h>
#include <unistd.h>

static inline gboolean
g_clear_fd(int *fd, GError **unused)
{
    int saved = errno;
    if (*fd >= 0)
        close(g_steal_fd(fd));
    errno = saved;
    return TRUE;
}

static inline void
backport_autofd_cleanup(int *fd)
{
    g_clear_fd(fd, NULL);
}

#define g_autofd __attribute__((cleanup(backport_autofd_cleanup)))
#endif
