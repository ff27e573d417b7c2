#include "jail/net/outer/control.h"

#include <string.h>
#include <sys/socket.h>

#include "jail/net/outer/hosts.h"
#include "jail/policy/launch-dir.h"
#include "jail/sys/loop.h"

#define CLIENTS_MAX 64 /* then the oldest makes room */
#define REQUEST_SIZE_MAX 512

typedef struct {
    Watch watch;
    uint64_t awaited; /* or 0 */
} ControlClient;

static Watch server;
static GQueue clients;

static void
dismiss(ControlClient *client, const char *answer)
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
    ControlClient *client = watch->owner;
    char text[REQUEST_SIZE_MAX] = "";
    if (recv(watch->fd, text, sizeof text - 1, 0) > 0 && g_str_equal(text, "reload")) {
        client->awaited = hosts_reload();
        return;
    }

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autofree char *list = g_str_equal(text, "questions") ? hosts_list_questions() : NULL;
    bool answered = g_strv_length(words) == 3 && g_str_equal(words[0], "answer") &&
                    hosts_answer(words[2], words[1]);
    dismiss(client, answered ? CONTROL_OK : list);
}

static void
on_connection(Watch *watch, uint32_t events)
{
    if (clients.length == CLIENTS_MAX)
        dismiss(g_queue_peek_head(&clients), NULL);

    ControlClient *client = g_new(ControlClient, 1);
    *client = (ControlClient){
        {accept4(watch->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK), on_request, client}};
    g_queue_push_tail(&clients, client);
    if (!loop_watch(&client->watch, EPOLLIN))
        dismiss(client, NULL);
}

bool
control_serve(int listener)
{
    return loop_add(&server, listener, on_connection);
}

void
control_confirm(uint64_t id, int cause)
{
    for (GList *item = clients.head; item != NULL;) {
        ControlClient *client = item->data;
        item = item->next;
        if (client->awaited != 0 && client->awaited <= id)
            dismiss(client, hosts_failure() != NULL ? hosts_failure()
                            : cause != 0            ? g_strerror(cause)
                                                    : CONTROL_OK);
    }
}
