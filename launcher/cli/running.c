#include "launcher/cli/running.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "broker/runtime.h"
#include "jail/control.h"
#include "launcher/run/grants.h"

#define REPLY_SECONDS 180 /* it may have to scan a folder for secrets */
#define ROUSE_MILLISECONDS 100
#define ENDING_MICROSECONDS 100000

char *
running_find_folder(const Call *call, GError **error)
{
    g_autoptr(Message) reply = call_broker(call, error, "{ss}", "op", "status");
    g_autofree char *runtime =
        reply != NULL ? wire_path_get(json_object_get(reply->body, "runtime")) : NULL;
    return runtime != NULL ? g_build_filename(runtime, RUNTIME_LAUNCH_DIRS, NULL) : NULL;
}

/* Its name is TIME-PID. A side jail's goes on from there. */
int
running_pid(const char *launch_dir)
{
    const char *dash = strrchr(launch_dir, '-');
    gint64 pid = 0;
    return dash != NULL && g_ascii_string_to_signed(dash + 1, 10, 1, G_MAXINT, &pid, NULL)
               ? (int)pid
               : 0;
}

GStrv
running_list(const Call *call, GError **error)
{
    g_autofree char *folder = running_find_folder(call, error);
    if (folder == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) launches = g_strv_builder_new();
    g_auto(GStrv) all = launch_dir_list(folder);
    for (char **launch_dir = all; *launch_dir != NULL; launch_dir++)
        if (running_pid(*launch_dir) != 0)
            g_strv_builder_add(launches, *launch_dir);
    return g_strv_builder_end(launches);
}

/* An older slop's Gate gives no answer, and neither does one that is just leaving. */
static int
reach(const char *launch_dir, GError **error)
{
    int fd = control_socket_reach_launcher(launch_dir);
    bool has_ended = fd < 0 && errno == ENOENT;
    if (fd >= 0)
        return fd;
    if (!has_ended)
        g_usleep(ENDING_MICROSECONDS);

    g_autofree char *socket = g_strconcat(launch_dir, LAUNCH_DIR_CONTROL, NULL);
    if (has_ended || access(socket, F_OK) < 0 || kill(running_pid(launch_dir), 0) < 0)
        fail_as(ERROR_STALE, error, "launch %d has ended.", running_pid(launch_dir));
    else
        fail_with(error,
                  "launch %d does not answer, as if it were from an older slop. Start it again.",
                  running_pid(launch_dir));
    return -1;
}

GString *
running_ask(const char *launch_dir, const char *verb, const GString *more, GError **error)
{
    int pid = running_pid(launch_dir);
    g_autoptr(GString) text =
        more != NULL ? g_string_new_len(more->str, (gssize)more->len) : g_string_new(NULL);
    conf_add(text, ASK_VERB, verb);
    if (text->len > CONTROL_PACKET_MAX)
        return fail_null(error, "a running launch takes %d bytes of paths at a time. Name fewer.",
                         CONTROL_PACKET_MAX);
    g_autofd int fd = reach(launch_dir, error);
    if (fd < 0)
        return NULL;

    send(fd, text->str, text->len, MSG_NOSIGNAL);
    for (int left = REPLY_SECONDS * 1000 / ROUSE_MILLISECONDS;
         poll(&(struct pollfd){fd, POLLIN}, 1, ROUSE_MILLISECONDS) == 0; signals_rouse(pid))
        if (--left == 0)
            return fail_null(error, "launch %d did not answer within %d seconds.", pid,
                             REPLY_SECONDS);

    ssize_t length =
        recv(fd, g_string_set_size(text, CONTROL_PACKET_MAX)->str, CONTROL_PACKET_MAX, 0);
    if (length <= 0) {
        fail_as(ERROR_STALE, error, "launch %d has ended.", pid);
        return NULL;
    }
    const char *refusal = conf_get(g_string_truncate(text, (size_t)length), TELL_ERROR);
    if (refusal != NULL)
        return fail_null(error, "launch %d: %s%s", pid, refusal,
                         g_str_has_suffix(refusal, ".") ? "" : ".");
    return g_steal_pointer(&text);
}
