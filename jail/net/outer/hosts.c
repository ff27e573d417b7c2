#include "jail/net/outer/hosts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "jail/net/gate.h"
#include "jail/net/outer/dialer.h"
#include "jail/net/outer/notice.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/policy/persistent.h"
#include "jail/sys/conf.h"
#include "jail/sys/loop.h"
#include "jail/sys/spawn.h"
#include "vault/error.h"

#define QUESTIONS_MAX 32 /* open at once; a further host is denied */
#define CLIENTS_MAX 64   /* of the control socket; then the oldest makes room */
#define REQUEST_SIZE_MAX 512

typedef struct {
    char *entry;  /* what an answer would list */
    GArray *held; /* of Packet */
    gint64 deadline;
    Watch notice;
} OpenQuestion;

typedef struct {
    Watch watch;
    uint64_t awaited; /* the id of a reload, or 0 */
} ControlClient;

static GString *own; /* the configuration, and then the answers for this launch */
static Whitelist *current;
static gint64 expiry;
static Watch timer = {.fd = -1};
static uint64_t last_id;
static GError *failure;  /* of the last reload */
static GQueue questions; /* oldest first */
static unsigned ask_seconds;
static Watch control_socket;
static GQueue clients;

static uint64_t reload(void);
static bool answer_question(const char *entry, const char *word);

static Whitelist *
compose(GError **error)
{
    g_autoptr(Whitelist) hosts = conf_get_hosts(own);
    const char *path = conf_get(own, CONF_PERSISTENT);
    if (hosts == NULL)
        fail_with(error, "the Gate cannot read the Host Whitelist.");
    if (hosts == NULL || path == NULL)
        return g_steal_pointer(&hosts);

    g_autoptr(GPtrArray) persistent = persistent_load(path, error);
    return persistent != NULL &&
                   persistent_apply(persistent, conf_get(own, CONF_SCOPE), hosts, &expiry, error)
               ? g_steal_pointer(&hosts)
               : NULL;
}

Whitelist *
hosts_init(const GString *conf, GError **error)
{
    own = g_string_new_len(conf->str, (gssize)conf->len);
    ask_seconds = conf_to_number(conf_get(conf, CONF_ASK));
    current = compose(error);
    return current;
}

static void
on_expiry(Watch *watch, uint32_t events)
{
    reload();
}

/* By the calendar, so that it also runs while the machine sleeps. */
static bool
watch_expiry(void)
{
    if (timer.fd < 0 && expiry == 0)
        return true;
    if (timer.fd < 0 &&
        !loop_add(&timer, timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK), on_expiry))
        return false;
    return timerfd_settime(timer.fd, TFD_TIMER_ABSTIME,
                           &(struct itimerspec){.it_value.tv_sec = expiry}, NULL) == 0;
}

static HostMatch
match_request(const Packet *request)
{
    uint16_t port = (uint16_t)request->value;
    return port != 0 ? whitelist_match(current, request->text, port) : MATCH_DENIED;
}

static OpenQuestion *
find_question(const char *entry)
{
    for (const GList *item = questions.head; item != NULL; item = item->next)
        if (g_str_equal(((const OpenQuestion *)item->data)->entry, entry))
            return item->data;
    return NULL;
}

static void
question_end(OpenQuestion *question, void (*decide)(const Packet *request))
{
    g_queue_remove(&questions, question);
    for (unsigned i = 0; i < question->held->len; i++)
        decide(&g_array_index(question->held, Packet, i));
    loop_close(&question->notice);
    g_array_unref(question->held);
    g_free(question->entry);
    g_free(question);
}

static void
on_notice(Watch *watch, uint32_t events)
{
    const OpenQuestion *question = watch->owner;
    Packet packet;
    bool heard = channel_receive(watch->fd, &packet, 0);
    if (!heard && errno == EAGAIN)
        return;

    g_autofree char *entry = g_strdup(question->entry);
    loop_close(watch);
    if (heard)
        answer_question(entry, packet.text);
}

/* Returns false if the host cannot be asked about. */
static bool
hold(const Packet *request)
{
    if (ask_seconds == 0 || !whitelist_can_list(request->text))
        return false;

    g_autofree char *entry = whitelist_entry_for(request->text, (uint16_t)request->value);
    OpenQuestion *question = find_question(entry);
    if (question == NULL && questions.length == QUESTIONS_MAX)
        return false;
    if (question == NULL) {
        question = g_new(OpenQuestion, 1);
        *question = (OpenQuestion){
            .entry = g_strdup(entry),
            .held = g_array_new(FALSE, FALSE, sizeof(Packet)),
            .deadline = g_get_monotonic_time() + ask_seconds * G_TIME_SPAN_SECOND,
            .notice = {notice_question(entry), on_notice, question},
        };
        loop_watch(&question->notice, EPOLLIN);
        g_queue_push_tail(&questions, question);
    }
    g_array_append_vals(question->held, request, 1);
    return true;
}

static bool
is_declared(const char *key, uint16_t port)
{
    for (const char *value = NULL; (value = conf_next(own, key, value)) != NULL;)
        if (port_pair_unpack(conf_to_number(value)).target == port)
            return true;
    return false;
}

static bool
is_granted_locally(const char *host, uint16_t port)
{
    return (g_str_equal(host, LOOPBACK_TEXT) && is_declared(CONF_RELAYED, port)) ||
           (g_str_equal(host, LOOPBACK_NAME) && is_declared(CONF_FORWARD, port)) ||
           (g_str_equal(host, SSH_AGENT_HOST) && conf_get(own, CONF_SSH_AGENT) != NULL);
}

static bool
is_sealed(const Packet *request)
{
    return g_str_equal(request->reason, CONF_SEALED) &&
           is_declared(CONF_SEALED_PORT, (uint16_t)request->value) &&
           g_strcmp0(request->text, conf_get(own, CONF_SEALED_HOST)) == 0;
}

void
hosts_add_ports(const GString *conf)
{
    for (const char *pair = NULL; (pair = conf_next(conf, CONF_FORWARD, pair)) != NULL;)
        conf_add(own, CONF_FORWARD, pair);
}

void
hosts_decide(const Packet *request)
{
    HostMatch match = match_request(request);
    if (is_granted_locally(request->text, (uint16_t)request->value))
        dialer_start(request, REACH_LOCAL);
    else if (is_sealed(request))
        dialer_start(request, REACH_SEALED);
    else if (match > MATCH_NONE)
        dialer_start(request, match == MATCH_EXACT ? REACH_PRIVATE : REACH_PUBLIC);
    else if (match == MATCH_DENIED || !hold(request))
        dialer_refuse(request);
}

static void
end_answered_questions(void)
{
    for (GList *item = questions.head; item != NULL;) {
        OpenQuestion *question = item->data;
        item = item->next;
        if (match_request(&g_array_index(question->held, Packet, 0)) != MATCH_NONE)
            question_end(question, hosts_decide);
    }
}

/* Of the persistent entries, only the denials go on. */
static Whitelist *
fall_back(const Whitelist *before)
{
    g_autoptr(Whitelist) hosts = conf_get_hosts(own);
    for (unsigned i = 0; hosts != NULL && i < before->rules->len; i++) {
        const HostRule *rule = &g_array_index(before->rules, HostRule, i);
        g_autofree char *entry = host_rule_format(rule);
        if (rule->denies && !whitelist_deny(hosts, entry, NULL))
            return NULL;
    }
    return g_steal_pointer(&hosts);
}

/* Reads the persistent entries again, and tells the inner half. If they cannot be read, none
 * allows. Returns the id with which that half will confirm it. */
static uint64_t
reload(void)
{
    g_autoptr(Whitelist) before = current;
    g_clear_error(&failure);
    expiry = 0;
    current = compose(&failure);
    if (current == NULL) {
        dprintf(STDERR_FILENO, "%s\n", failure->message);
        current = fall_back(before);
    }

    g_autoptr(GString) text = g_string_new(NULL);
    Packet packet = packet_make(PACKET_HOSTS, 0);
    packet.id = ++last_id;
    if (current != NULL)
        conf_add_hosts(text, current);
    packet.fds[0] = helper_memfd(text->str, text->len, NULL);
    if (current == NULL || packet.fds[0] < 0 || !watch_expiry())
        _exit(1); /* rather than keep a host that was removed */

    dialer_send(&packet);
    end_answered_questions();
    return packet.id;
}

/* For the launch's scope. It tells the other Gates. */
static void
store(const char *entry, bool denies)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(PersistentChange) change = persistent_begin(conf_get(own, CONF_PERSISTENT), &error);
    if (change != NULL)
        persistent_put(change,
                       &(Persistent){(char *)entry, (char *)conf_get(own, CONF_SCOPE), 0, denies});
    if (change == NULL || !persistent_commit(change, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        return;
    }

    g_autofree char *folder = g_path_get_dirname(conf_get(own, CONF_LAUNCH_DIR));
    g_auto(GStrv) launch_dirs = launch_dir_list(folder);
    for (char **launch_dir = launch_dirs; *launch_dir != NULL; launch_dir++) {
        int unheard = control_socket_send(*launch_dir, "reload");
        g_clear_fd(&unheard, NULL);
    }
    reload();
}

/* @word is once, always or never. Returns whether there was such a question, and it is settled. */
static bool
answer_question(const char *entry, const char *word)
{
    if (find_question(entry) == NULL)
        return false;
    if (g_str_equal(word, "once")) {
        if (current->rules->len < WHITELIST_ENTRIES_MAX)
            conf_add(own, CONF_ALLOW, entry);
        reload();
    } else if (g_str_equal(word, "always") || g_str_equal(word, "never")) {
        store(entry, g_str_equal(word, "never"));
    }
    return find_question(entry) == NULL;
}

static gint64
milliseconds_left(const OpenQuestion *question)
{
    return (question->deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
}

int
hosts_tend(void)
{
    for (OpenQuestion *oldest; (oldest = g_queue_peek_head(&questions)) != NULL;
         question_end(oldest, dialer_refuse))
        if (milliseconds_left(oldest) > 0)
            return (int)MAX(milliseconds_left(oldest), 0);
    return -1;
}

/* An entry has nothing in it that JSON would escape. */
static char *
list_questions(void)
{
    GString *list = g_string_new("[");
    for (const GList *item = questions.head; item != NULL; item = item->next) {
        const OpenQuestion *question = item->data;
        g_string_append_printf(list, "%s{%s,\"host\":\"%s\",\"secondsLeft\":%d}",
                               item->prev != NULL ? "," : "", conf_get(own, CONF_LABEL),
                               question->entry, (int)(milliseconds_left(question) / 1000));
    }
    return g_string_free(g_string_append_c(list, ']'), FALSE);
}

/* The control socket, as policy/launch-dir.h describes it. Its clients are the user's own. */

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
        client->awaited = reload();
        return;
    }

    if (g_str_equal(text, CONTROL_LAUNCHER)) {
        Packet packet = packet_make(PACKET_CLIENT, 0);
        packet.fds[0] = watch->fd;
        bool is_busy = !channel_send(GATE_LAUNCHER_FD, &packet, false) && errno == EAGAIN;
        dismiss(client, is_busy ? NULL : CONTROL_OK);
        return;
    }

    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    g_autofree char *list = g_str_equal(text, "questions") ? list_questions() : NULL;
    bool answered = g_strv_length(words) == 3 && g_str_equal(words[0], "answer") &&
                    answer_question(words[2], words[1]);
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
hosts_serve(int control)
{
    return loop_add(&control_socket, control, on_connection) && watch_expiry();
}

void
hosts_confirm(uint64_t id, int cause)
{
    for (GList *item = clients.head; item != NULL;) {
        ControlClient *client = item->data;
        item = item->next;
        if (client->awaited != 0 && client->awaited <= id)
            dismiss(client, failure != NULL ? failure->message
                            : cause != 0    ? g_strerror(cause)
                                            : CONTROL_OK);
    }
}
