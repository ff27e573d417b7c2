#include "jail/net/outer/control.h"

#include <string.h>
#include <sys/socket.h>

#include "jail/net/outer/hosts.h"
#include "jail/net/outer/questions.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/error.h"
#include "jail/sys/loop.h"

#define CLIENTS_MAX 64 /* then the oldest makes room */
#define REQUEST_SIZE_MAX 512

typedef struct {
    Watch watch;
    uint64_t awaited; /* or 0 */
} Client;

static Watch server;
static GQueue clients;

int
control_listen(const char *launch_dir, GError **error)
{
    int fd = control_socket_listen(launch_dir, LAUNCH_DIR_CONTROL, SOCK_SEQPACKET);
    if (fd < 0)
        g_set_error(error, JAIL_ERROR, 0, "the Gate cannot listen at %s" LAUNCH_DIR_CONTROL ": %m",
                    launch_dir);
    return fd;
}

static void
dismiss(Client *client, const char *answer)
{
    if (answer != NULL)
        send(client->watch.fd, answer, strlen(answer), MSG_DONTWAIT);
    g_queue_remove(&clients, client);
    loop_close(&client->watch);
    g_free(client);
}

static void
on_request(Watch *watch, uint32_t events)
{
    Client *client = watch->owner;
    char text[REQUEST_SIZE_MAX] = "";
    if (recv(watch->fd, text, sizeof text - 1, 0) > 0 && g_str_equal(text, "reload")) {
        client->awaited = hosts_reload();
        return;
    }

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autofree char *list = g_str_equal(text, "questions") ? questions_list() : NULL;
    bool answered = g_strv_length(words) == 3 && g_str_equal(words[0], "answer") &&
                    questions_answer(words[2], words[1]);
    dismiss(client, answered ? CONTROL_OK : list);
}

static void
on_connection(Watch *watch, uint32_t events)
{
    if (clients.length == CLIENTS_MAX)
        dismiss(g_queue_peek_head(&clients), NULL);

    Client *client = g_new(Client, 1);
    *client = (Client){
        {accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), on_request, client}};
    g_queue_push_tail(&clients, client);
    if (!loop_watch(&client->watch, EPOLLIN))
        dismiss(client, NULL);
}

bool
control_serve(int listener)
{
    server = (Watch){.fd = listener, .ready = on_connection};
    return loop_watch(&server, EPOLLIN);
}

void
control_confirm(uint64_t id, int cause)
{
    for (GList *item = clients.head; item != NULL;) {
        Client *client = item->data;
        item = item->next;
        if (client->awaited != 0 && client->awaited <= id)
            dismiss(client, hosts_failure() != NULL ? hosts_failure()
                            : cause != 0            ? g_strerror(cause)
                                                    : CONTROL_OK);
    }
}
