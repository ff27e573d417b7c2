#include "broker/daemon.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "broker/requests.h"
#include "broker/runtime.h"

#define CLIENTS_MAX 256
#define CLIENT_SECONDS 10 /* for its one request */
#define IDLE_SECONDS 120
#define LOG_SIZE_MAX (256 << 10) /* a longer log is emptied at the next start */

typedef struct {
    Broker *broker;
    int listener;
    bool was_needed; /* since the last idle check */
    GQueue clients;
} Server;

typedef struct {
    Server *server;
    int fd;
    guint ready;
    guint deadline;
    Transfer *transfer;
    Message *reply; /* NULL while the request comes in */
} BrokerClient;

static void
client_free(BrokerClient *client)
{
    g_queue_remove(&client->server->clients, client);
    if (client->ready != 0)
        g_source_remove(client->ready);
    g_source_remove(client->deadline);
    transfer_free(client->transfer);
    message_free(client->reply);
    close(client->fd);
    g_free(client);
}

static gboolean
on_deadline(void *client)
{
    client_free(client);
    return G_SOURCE_REMOVE;
}

static TransferResult
client_receive(BrokerClient *client)
{
    g_autoptr(Message) request = NULL;
    TransferResult result = transfer_receive(client->transfer, client->fd, &request);
    if (result == TRANSFER_AGAIN || result == TRANSFER_CUT)
        return result;

    client->reply = request != NULL
                        ? broker_answer(client->server->broker, request)
                        : broker_refusal("the broker got a malformed or oversized request.");
    transfer_free(client->transfer);
    client->transfer = transfer_new_outgoing(client->reply);
    return TRANSFER_DONE;
}

static gboolean
on_client_ready(int fd, GIOCondition condition, void *data)
{
    BrokerClient *client = data;
    client->ready = 0;

    TransferResult result = client->reply == NULL ? client_receive(client) : TRANSFER_DONE;
    /* Before the reply to "stop", so that whoever connects after it meets the next broker. */
    if (!g_main_loop_is_running(client->server->broker->loop))
        shutdown(client->server->listener, SHUT_RD);
    if (result == TRANSFER_DONE)
        result = transfer_send(client->transfer, fd);

    if (result == TRANSFER_AGAIN)
        client->ready =
            g_unix_fd_add(fd, client->reply == NULL ? G_IO_IN : G_IO_OUT, on_client_ready, client);
    else
        client_free(client);
    return G_SOURCE_REMOVE;
}

static gboolean
on_connection(int listener, GIOCondition condition, void *data)
{
    Server *server = data;
    g_autofd int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0 || !wire_peer_is_self(fd))
        return G_SOURCE_CONTINUE;

    /* The slowest makes room. A launcher that is cut off asks again. */
    if (server->clients.length == CLIENTS_MAX)
        client_free(g_queue_peek_head(&server->clients));

    BrokerClient *client = g_new(BrokerClient, 1);
    *client = (BrokerClient){
        .server = server,
        .fd = g_steal_fd(&fd),
        .deadline = g_timeout_add_seconds(CLIENT_SECONDS, on_deadline, client),
        .transfer = transfer_new_incoming(WIRE_REQUEST_MAX),
    };
    g_queue_push_tail(&server->clients, client);
    server->was_needed = true;
    on_client_ready(client->fd, G_IO_IN, client);
    return G_SOURCE_CONTINUE;
}

static gboolean
on_idle_check(void *data)
{
    Server *server = data;
    if (!broker_tidy(server->broker) && !server->was_needed && server->clients.length == 0)
        g_main_loop_quit(server->broker->loop);
    server->was_needed = false;
    return G_SOURCE_CONTINUE;
}

static gboolean
on_signal(void *loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_CONTINUE;
}

/* The loop never runs again, so its sources are left in it. */
static bool
serve(Broker *broker, const BrokerPaths *paths, GError **error)
{
    g_autofd int listener = runtime_listen(paths, broker->runtime, error);
    g_autoptr(FileWatch) watch =
        listener >= 0 ? file_watch_new(paths, broker->runtime, broker->loop, error) : NULL;
    if (watch == NULL)
        return false;

    Server server = {broker, listener};
    g_unix_fd_add(listener, G_IO_IN, on_connection, &server);
    g_timeout_add_seconds(IDLE_SECONDS, on_idle_check, &server);
    g_unix_signal_add(SIGTERM, on_signal, broker->loop);
    g_unix_signal_add(SIGINT, on_signal, broker->loop);
    g_unix_signal_add(SIGHUP, on_signal, broker->loop);
    daemon_report(BROKER_READY);
    g_main_loop_run(broker->loop);

    while (server.clients.length > 0)
        client_free(g_queue_peek_head(&server.clients));
    g_clear_fd(&listener, NULL);
    broker_save_uses(broker);
    g_clear_pointer(&broker->leases, leases_free);
    if (!file_watch_is_taken(watch))
        runtime_leave(paths, broker->runtime);
    return true;
}

static bool
needs_only_the_registry(const Message *request)
{
    static const char *const ops[] = {"list", "probe", "endpoints", NULL};
    const char *op = message_text(request, "op");
    return op != NULL &&
           (g_strv_contains(ops, op) ||
            (g_str_equal(op, "launch") && json_is_true(json_object_get(request->body, "dry"))));
}

static gboolean
on_dry_request(int fd, GIOCondition condition, void *data)
{
    Broker *broker = data;
    g_autoptr(Message) request = NULL;
    if (wire_receive(fd, WIRE_REQUEST_MAX, wire_deadline(CLIENT_SECONDS), &request) !=
        TRANSFER_DONE) {
        g_main_loop_quit(broker->loop);
        return G_SOURCE_REMOVE;
    }

    g_autoptr(Message) reply = needs_only_the_registry(request)
                                   ? broker_answer(broker, request)
                                   : broker_refusal("a dry run changes nothing.");
    wire_send(fd, reply, wire_deadline(CLIENT_SECONDS));
    return G_SOURCE_CONTINUE;
}

static bool
serve_dry(Broker *broker, const BrokerPaths *paths, GError **error)
{
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_dry_request, broker);
    g_main_loop_run(broker->loop);
    return true;
}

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

bool
daemon_run(char **arguments, bool is_dry)
{
    BrokerPaths paths = {NULL,         arguments[0], arguments[1],
                         arguments[2], arguments[3], arguments[4]};
    if (!is_dry)
        open_log(&paths);

    g_autoptr(GError) error = NULL;
    Broker broker;
    bool served = broker_open(&broker, &paths, is_dry, &error) &&
                  (is_dry ? serve_dry : serve)(&broker, &paths, &error);
    if (!served)
        daemon_report(error->message);
    broker_close(&broker);
    return served;
}
