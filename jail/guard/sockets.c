#include "jail/guard/sockets.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/report.h"
#include "jail/sys/host.h"

/* Programs try many others, such as the desktop's, and do well without. */
#define FOLDER "^[\\w./-]*/"
#define DATABASES                                                                                  \
    FOLDER "(\\.s\\.PGSQL\\.\\d+|(mysql|mariadb|redis|valkey|mongodb|memcached)[\\w.-]*\\.sock)$"
#define ENGINES FOLDER "(docker|podman)\\.sock$"

char *
sockets_explain(const char *path)
{
    if (*path != '/' || faccessat(AT_FDCWD, path, F_OK, 0) == 0)
        return NULL;

    const char *real = g_str_has_prefix(path, "/var/run/") ? path + strlen("/var") : path;
    if (host_type(real) != S_IFSOCK)
        return NULL;

    g_autofree char *advice =
        g_regex_match_simple(DATABASES, real, G_REGEX_RAW, 0)
            ? g_strdup_printf("To reach that server, launch with --ro %s", real)
        : g_regex_match_simple(ENGINES, real, G_REGEX_RAW, 0)
            ? g_strdup("For containers, set tools.podman, and use podman")
            : NULL;
    if (advice == NULL)
        return NULL;
    report_warning("the agent could not connect to %s, which is not in the Jail. %s", real, advice);
    return g_strdup_printf("[slop] BLOCKED: %s is not in this Jail. Ask the user. %s\n", real,
                           advice);
}
