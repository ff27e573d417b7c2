#include "broker/dry.h"

#include <glib-unix.h>
#include <poll.h>
#include <unistd.h>

#include "broker/paths.h"
#include "broker/requests.h"

#define CLIENT_MILLISECONDS 10000

static bool
is_ready(int fd, short events)
{
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, CLIENT_MILLISECONDS) > 0;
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
on_request(int fd, GIOCondition condition, void *data)
{
    Broker *broker = data;
    g_autoptr(Transfer) in = transfer_new_incoming(WIRE_REQUEST_MAX);
    g_autoptr(Message) request = NULL;
    while (transfer_receive(in, fd, &request) == TRANSFER_AGAIN && is_ready(fd, POLLIN))
        continue;
    if (request == NULL) {
        g_main_loop_quit(broker->loop);
        return G_SOURCE_REMOVE;
    }

    g_autoptr(Message) reply = needs_only_the_registry(request)
                                   ? broker_answer(broker, request)
                                   : broker_refusal("a dry run changes nothing.");
    g_autoptr(Transfer) out = transfer_new_outgoing(reply);
    while (transfer_send(out, fd) == TRANSFER_AGAIN && is_ready(fd, POLLOUT))
        continue;
    return G_SOURCE_CONTINUE;
}

bool
dry_run(char **arguments)
{
    BrokerPaths paths = paths_from_arguments(arguments);
    g_autofree char *path = g_build_filename(paths.state, BROKER_REGISTRY, NULL);
    g_autoptr(Registry) registry = registry_open_copy(path, NULL);
    Leases *leases = registry != NULL ? leases_new(NULL, paths.runtime, NULL) : NULL;
    if (leases == NULL)
        return false;

    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    g_autoptr(GHashTable) uses = g_hash_table_new(g_str_hash, g_str_equal);
    Broker broker = {.store.registry = registry,
                     .leases = leases,
                     .probes = probes_new(paths.prober, registry),
                     .loop = loop,
                     .uses = uses};
    g_unix_fd_add(STDIN_FILENO, G_IO_IN | G_IO_HUP, on_request, &broker);
    g_main_loop_run(loop);
    probes_free(broker.probes);
    leases_free(leases);
    return true;
}
