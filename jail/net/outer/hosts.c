#include "jail/net/outer/hosts.h"

#include <stdio.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "jail/net/outer/dialer.h"
#include "jail/net/outer/questions.h"
#include "jail/policy/conf-keys.h"
#include "jail/policy/launch-dir.h"
#include "jail/policy/persistent.h"
#include "jail/sys/conf.h"
#include "jail/sys/error.h"
#include "jail/sys/loop.h"
#include "jail/sys/spawn.h"

static GString *own; /* the configuration, and then the answers for this launch */
static Whitelist *current;
static gint64 expiry;
static Watch timer = {.fd = -1};
static uint64_t last_id;
static GError *failure;

static Whitelist *
compose(GError **error)
{
    g_autoptr(Whitelist) hosts = conf_get_hosts(own);
    const char *path = conf_get(own, CONF_PERSISTENT);
    if (hosts == NULL)
        g_set_error(error, JAIL_ERROR, 0, "the Gate cannot read the Host Whitelist.");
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
    current = compose(error);
    return current;
}

static void
on_expiry(Watch *watch, uint32_t events)
{
    hosts_reload();
}

/* By the calendar, so that it also runs while the machine sleeps. */
bool
hosts_watch(void)
{
    if (timer.fd < 0 && expiry == 0)
        return true;
    if (timer.fd < 0) {
        timer = (Watch){timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK), on_expiry};
        if (!loop_watch(&timer, EPOLLIN))
            return false;
    }
    return timerfd_settime(timer.fd, TFD_TIMER_ABSTIME,
                           &(struct itimerspec){.it_value.tv_sec = expiry}, NULL) == 0;
}

Match
hosts_match(const char *host, uint16_t port)
{
    return port != 0 ? whitelist_match(current, host, port) : MATCH_DENIED;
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

const char *
hosts_failure(void)
{
    return failure != NULL ? failure->message : NULL;
}

uint64_t
hosts_reload(void)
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
    packet.fds[0] = helper_memory_file(text->str, text->len, NULL);
    if (current == NULL || packet.fds[0] < 0 || !hosts_watch())
        _exit(1); /* rather than keep a host that was removed */

    dialer_send(&packet);
    questions_reconsider();
    return packet.id;
}

void
hosts_allow_here(const char *entry)
{
    if (current->rules->len < WHITELIST_ENTRIES_MAX)
        conf_add(own, CONF_ALLOW, entry);
    hosts_reload();
}

bool
hosts_store(const char *entry, bool denies)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(PersistentChange) change = persistent_begin(conf_get(own, CONF_PERSISTENT), &error);
    if (change != NULL)
        persistent_put(change,
                       &(Persistent){(char *)entry, (char *)conf_get(own, CONF_SCOPE), 0, denies});
    if (change == NULL || !persistent_commit(change, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error->message);
        return false;
    }

    g_autofree char *folder = g_path_get_dirname(conf_get(own, CONF_LAUNCH_DIR));
    g_auto(GStrv) launch_dirs = launch_dir_list(folder);
    for (char **launch_dir = launch_dirs; *launch_dir != NULL; launch_dir++) {
        int unheard = control_socket_send(*launch_dir, "reload");
        g_clear_fd(&unheard, NULL);
    }
    hosts_reload();
    return true;
}
