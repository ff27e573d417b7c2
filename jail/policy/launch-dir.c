#include "jail/policy/launch-dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/sys/path.h"
#include "vault/error.h"

#define ANSWER_MILLISECONDS 10000

bool
launch_dir_create(const char *launch_dir, GError **error)
{
    g_autofree char *denied = g_strconcat(launch_dir, LAUNCH_DIR_DENIED, NULL);
    if (g_mkdir_with_parents(launch_dir, 0700) < 0 || mknod(denied, S_IFREG | 0600, 0) < 0)
        return fail_with(error, "cannot create %s: %m", denied);
    return true;
}

void
launch_dir_remove(const char *launch_dir)
{
    g_autofree char *control = g_strconcat(launch_dir, LAUNCH_DIR_CONTROL, NULL);
    unlink(control);
    DIR *entries = opendir(launch_dir);
    if (entries == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(entries)) != NULL;)
        unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
    rmdir(launch_dir);
}

int
control_socket_send(const char *launch_dir, const char *request)
{
    g_autofree char *path = g_strconcat(launch_dir, LAUNCH_DIR_CONTROL, NULL);
    g_autofd int fd = path_connect(path, SOCK_SEQPACKET);
    return fd >= 0 && send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 ? g_steal_fd(&fd) : -1;
}

char *
control_socket_receive(int fd)
{
    g_autofd int taken = fd;
    g_autofree char *text = g_malloc0(CONTROL_PACKET_MAX + 1);
    if (taken < 0 ||
        poll(&(struct pollfd){.fd = taken, .events = POLLIN}, 1, ANSWER_MILLISECONDS) <= 0 ||
        recv(taken, text, CONTROL_PACKET_MAX, 0) <= 0)
        return NULL;
    return g_steal_pointer(&text);
}

int
control_socket_reach_launcher(const char *launch_dir)
{
    g_autofd int fd = control_socket_send(launch_dir, CONTROL_LAUNCHER);
    g_autofree char *answer = fd >= 0 ? control_socket_receive(dup(fd)) : NULL;
    errno = fd < 0 ? ENOENT : EPROTO;
    return g_strcmp0(answer, CONTROL_OK) == 0 ? g_steal_fd(&fd) : -1;
}

GStrv
launch_dir_list(const char *folder)
{
    g_autoptr(GStrvBuilder) launch_dirs = g_strv_builder_new();
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        if (!g_str_has_suffix(name, LAUNCH_DIR_CONTROL))
            continue;
        g_autofree char *launch_dir = g_build_filename(folder, name, NULL);
        launch_dir[strlen(launch_dir) - strlen(LAUNCH_DIR_CONTROL)] = '\0';
        g_strv_builder_add(launch_dirs, launch_dir);
    }
    return g_strv_builder_end(launch_dirs);
}
