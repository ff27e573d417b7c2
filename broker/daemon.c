#include "broker/daemon.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/file-watch.h"
#include "broker/runtime.h"
#include "broker/server.h"

#define LOG_SIZE_MAX (256 << 10) /* a longer log is emptied at the next start */

static void
open_log(const BrokerPaths *paths)
{
    g_autofree char *path = g_build_filename(paths->state, BROKER_LOG, NULL);
    struct stat status;
    int flags = stat(path, &status) == 0 && status.st_size > LOG_SIZE_MAX ? O_TRUNC : 0;
    g_autofd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | flags, 0600);
    if (fd >= 0)
        dup2(fd, STDERR_FILENO);
}

void
daemon_report(const char *text)
{
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        g_message("%s", text);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static gboolean
on_signal(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

static bool
broker_open(Broker *broker, const BrokerPaths *paths, GError **error)
{
    g_autofree char *registry = g_build_filename(paths->state, BROKER_REGISTRY, NULL);
    broker->store.key_path = paths->vault_key;
    broker->store.state = paths->state;
    broker->store.inspector = paths->inspector;
    broker->store.registry = registry_open(registry, error);
    broker->probes = probes_new(paths->prober, broker->store.registry);
    if (broker->store.registry != NULL)
        broker->runtime = runtime_prepare(paths, error);
    if (broker->runtime != NULL)
        broker->logins = logins_new(&broker->store, broker->runtime, error);
    if (broker->logins != NULL)
        broker->leases = leases_new(broker->logins, broker->runtime, error);
    return broker->leases != NULL;
}

static bool
broker_serve(Broker *broker, const BrokerPaths *paths, GError **error)
{
    int listener = runtime_listen(paths, broker->runtime, error);
    if (listener < 0)
        return false;

    g_autoptr(Server) server = server_new(broker, listener);
    g_autoptr(FileWatch) file_watch = file_watch_new(paths, broker->runtime, broker->loop, error);
    if (file_watch == NULL)
        return false;

    g_unix_signal_add(SIGTERM, on_signal, broker->loop);
    g_unix_signal_add(SIGINT, on_signal, broker->loop);
    g_unix_signal_add(SIGHUP, on_signal, broker->loop);
    daemon_report(BROKER_READY);
    g_main_loop_run(broker->loop);

    g_clear_pointer(&server, server_free);
    broker_save_uses(broker);
    g_clear_pointer(&broker->leases, leases_free);
    if (!file_watch_is_taken(file_watch))
        runtime_leave(paths, broker->runtime);
    return true;
}

static void
broker_close(Broker *broker)
{
    g_clear_pointer(&broker->leases, leases_free);
    g_clear_pointer(&broker->logins, logins_free);
    g_clear_pointer(&broker->probes, probes_free);
    g_clear_pointer(&broker->store.registry, registry_free);
    store_lock(&broker->store);
    g_free(broker->store.public_key);
    g_hash_table_unref(broker->uses);
    g_free(broker->runtime);
    g_main_loop_unref(broker->loop);
}

bool
daemon_run(char **arguments)
{
    BrokerPaths paths = paths_from_arguments(arguments);
    open_log(&paths);

    g_autoptr(GError) error = NULL;
    Broker broker = {.loop = g_main_loop_new(NULL, FALSE),
                     .uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    bool served = broker_open(&broker, &paths, &error) && broker_serve(&broker, &paths, &error);
    if (!served)
        daemon_report(error->message);
    broker_close(&broker);
    return served;
}
