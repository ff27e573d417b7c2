#include "broker/server.h"

#include <glib-unix.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENTS_MAX 256
#define CLIENT_SECONDS 10
#define IDLE_SECONDS 120

struct Server {
    Broker *broker;
    int listener;
    guint accepting;
    guint idle_check;
    bool was_needed; /* since the last idle check */
    GQueue clients;
};

typedef struct {
    Server *server;
    int fd;
    guint ready;
    guint deadline;
    Transfer *transfer;
    Message *reply; /* NULL while the request comes in */
} Client;

static void
client_free(Client *client)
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
client_receive(Client *client)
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
    Client *client = data;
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

    Client *client = g_new(Client, 1);
    *client = (Client){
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

Server *
server_new(Broker *broker, int listener)
{
    Server *server = g_new(Server, 1);
    *server = (Server){
        .broker = broker,
        .listener = listener,
        .accepting = g_unix_fd_add(listener, G_IO_IN, on_connection, server),
        .idle_check = g_timeout_add_seconds(IDLE_SECONDS, on_idle_check, server),
        .clients = G_QUEUE_INIT,
    };
    return server;
}

void
server_free(Server *server)
{
    while (server->clients.length > 0)
        client_free(g_queue_peek_head(&server->clients));
    g_source_remove(server->accepting);
    g_source_remove(server->idle_check);
    close(server->listener);
    g_free(server);
}
