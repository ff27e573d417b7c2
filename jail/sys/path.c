#include "jail/sys/path.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#define LINKS_MAX 40 /* the kernel's own limit */

/* A plan asks this for each pair of paths, and most differ right after the first slash. */
bool
path_is_within(const char *path, const char *ancestor)
{
    if (ancestor[0] == '/' && ancestor[1] != '\0' && (path[0] != '/' || path[1] != ancestor[1]))
        return false;
    size_t length = strlen(ancestor);
    return strncmp(path, ancestor, length) == 0 &&
           (path[length] == '\0' || path[length] == '/' || g_str_equal(ancestor, "/"));
}

bool
paths_cover(const GPtrArray *ancestors, const char *path)
{
    for (unsigned i = 0; i < ancestors->len; i++)
        if (path_is_within(path, ancestors->pdata[i]))
            return true;
    return false;
}

static void
link_free(void *data)
{
    Link *link = data;
    g_free(link->path);
    g_free(link->text);
    g_free(link);
}

GPtrArray *
link_list_new(void)
{
    return g_ptr_array_new_with_free_func(link_free);
}

void
link_list_add(GPtrArray *links, const char *path, const char *text)
{
    Link *link = g_new(Link, 1);
    *link = (Link){g_strdup(path), g_strdup(text)};
    g_ptr_array_add(links, link);
}

char *
link_list_follow(const GPtrArray *links, const char *path)
{
    for (unsigned i = 0; i < links->len; i++) {
        const Link *link = links->pdata[i];
        if (!path_is_within(path, link->path))
            continue;
        g_autofree char *folder = g_path_get_dirname(link->path);
        g_autofree char *target = g_strconcat(link->text, path + strlen(link->path), NULL);
        return g_canonicalize_filename(target, folder);
    }
    return NULL;
}

bool
link_list_has(const GPtrArray *links, const char *path)
{
    for (unsigned i = 0; i < links->len; i++)
        if (g_str_equal(((const Link *)links->pdata[i])->path, path))
            return true;
    return false;
}

static void
drop_last_name(GString *path)
{
    const char *slash = strrchr(path->str, '/');
    g_string_truncate(path, slash != NULL ? (size_t)(slash - path->str) : 0);
}

/* Most paths have no link in them, which one call can show. */
static bool
skip_if_real(Trace *trace, GString *real, const char *path)
{
    g_autofree char *whole = g_strconcat(real->str, "/", path, NULL);
    g_autofd int fd = trace->exists ? path_open_real(whole, O_PATH) : -1;
    if (!trace->exists || (fd < 0 && (errno != ENOENT || strstr(whole, "/..") != NULL)))
        return false;

    trace->exists = fd >= 0;
    g_autofree char *plain = g_canonicalize_filename(whole + strspn(whole, "/"), "/");
    g_string_assign(real, plain[1] != '\0' ? plain : "");
    return true;
}

/* Takes @real, in which the root is "", along @path. */
static void
walk(Trace *trace, GString *real, const char *path)
{
    if (path[0] == '/')
        g_string_truncate(real, 0);
    if (skip_if_real(trace, real, path))
        return;

    /* A link is mostly the last name. */
    const char *last = strrchr(path, '/');
    g_autofree char *folder = last != NULL ? g_strndup(path, (size_t)(last - path)) : NULL;
    if (folder != NULL && skip_if_real(trace, real, folder))
        path = last + 1;

    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name != NULL; name++) {
        if (g_str_equal(*name, ".."))
            drop_last_name(real);
        if (**name == '\0' || g_str_equal(*name, ".") || g_str_equal(*name, ".."))
            continue;
        g_string_append(g_string_append_c(real, '/'), *name);

        char text[PATH_MAX];
        ssize_t length = trace->exists ? readlink(real->str, text, sizeof text - 1) : -1;
        if (length < 0 || trace->links->len == LINKS_MAX) {
            trace->exists &= length < 0 && errno == EINVAL;
            continue;
        }
        text[length] = '\0';
        link_list_add(trace->links, real->str, text);
        drop_last_name(real);
        walk(trace, real, text);
    }
}

Trace *
path_trace(const char *path)
{
    Trace *trace = g_new(Trace, 1);
    *trace = (Trace){.exists = true, .links = link_list_new()};

    GString *real = g_string_new(NULL);
    walk(trace, real, path);
    if (real->len == 0)
        g_string_append_c(real, '/');
    trace->real = g_string_free(real, FALSE);
    return trace;
}

void
trace_free(Trace *trace)
{
    g_ptr_array_unref(trace->links);
    g_free(trace->real);
    g_free(trace);
}

char *
path_real(const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    return g_steal_pointer(&trace->real);
}

int
path_open_real(const char *path, int flags)
{
    return path_open_below(AT_FDCWD, path, flags);
}

int
path_open_below(int start, const char *path, int flags)
{
    g_autofd int folder = -1;
    for (const char *slash; strnlen(path, PATH_MAX) == PATH_MAX &&
                            (slash = memrchr(path + 1, '/', PATH_MAX - 1)) != NULL;) {
        g_autofree char *piece = g_strndup(path, (size_t)(slash - path));
        G_GNUC_UNUSED g_autofd int above = folder;
        start = folder = path_open_below(start, piece, O_PATH | O_DIRECTORY);
        if (folder < 0)
            return -1;
        path = slash + 1;
    }

    return path_open_resolving(start, *path != '\0' ? path : ".", flags, RESOLVE_NO_SYMLINKS);
}

int
path_open_resolving(int start, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = resolve,
    };
    return (int)syscall(SYS_openat2, start, path, &how, sizeof how);
}

char *
path_escape_glob(const char *path)
{
    GString *pattern = g_string_new(NULL);
    for (; *path != '\0'; path++) {
        if (strchr("*?[{\\", *path) != NULL)
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, *path);
    }
    return g_string_free(pattern, FALSE);
}

GStrv
path_glob(const char *folder, const char *pattern)
{
    g_autofree char *literal = path_escape_glob(folder);
    g_autofree char *whole = g_strconcat(literal, "/", pattern, NULL);
    glob_t found = {0};
    size_t count = glob(whole, GLOB_BRACE, NULL, &found) == 0 ? found.gl_pathc : 0;
    GStrv paths = g_new0(char *, count + 1);
    for (size_t i = 0; i < count; i++)
        paths[i] = g_canonicalize_filename(found.gl_pathv[i], NULL);
    globfree(&found);
    return paths;
}

int
paths_compare(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

int
path_listen(const char *path, int type)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofd int folder = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", folder,
               strrchr(path, '/'));

    g_autofd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return g_steal_fd(&fd);
}

int
path_connect(const char *path, int type)
{
    g_autofd int target = open(path, O_PATH | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", target);

    g_autofd int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (target < 0 || fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return g_steal_fd(&fd);
}
