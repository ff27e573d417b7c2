#include "jail/net/outer/notice.h"

#include <sys/wait.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/whitelist.h"
#include "jail/sys/conf.h"
#include "jail/sys/spawn.h"

#define START_SECONDS 15

static const GString *conf;
static gint64 started;
static pid_t launcher;
static GSList *children;

/* For denials and for questions: the time at which all that they have used is paid for. */
static gint64 paid_at[2];

void
notice_init(const GString *given)
{
    conf = given;
    launcher = getppid();
    started = g_get_monotonic_time();
}

static bool
may_show(bool is_question)
{
    gint64 now = g_get_monotonic_time();
    gint64 cost = (is_question ? 1 : NOTICE_SECONDS) * G_TIME_SPAN_SECOND;
    gint64 then = MAX(paid_at[is_question], now) + cost;
    if (conf_get(conf, CONF_BUS) == NULL || then > now + NOTICES_AT_ONCE * cost)
        return false;
    paid_at[is_question] = then;
    return true;
}

static void
reap(void)
{
    for (GSList *item = children, *next; item != NULL; item = next) {
        next = item->next;
        if (waitpid(GPOINTER_TO_INT(item->data), NULL, WNOHANG) != 0)
            children = g_slist_delete_link(children, item);
    }
}

static int
show(const char *summary, const char *body, bool is_question)
{
    reap();
    g_autoptr(GString) notice = g_string_new(NULL);
    conf_add(notice, CONF_BUS, conf_get(conf, CONF_BUS));
    conf_add(notice, NOTIFIER_CONF_SUMMARY, summary);
    conf_add(notice, NOTIFIER_CONF_BODY, body);
    conf_add_flag(notice, NOTIFIER_CONF_ASK, is_question);
    g_autofd int input = helper_memfd(notice->str, notice->len, NULL);
    Helper helper = HELPER_NONE;
    HelperStart start = {
        .argv = (const char *[]){conf_get(conf, CONF_NOTIFIER), NULL},
        .input = input,
        .output = -1,
        .diagnostics = -1,
    };
    if (input >= 0 && helper_start(&helper, &start, NULL))
        children = g_slist_prepend(children, GINT_TO_POINTER(helper.pid));
    return helper.channel;
}

static bool
is_expected(const char *host)
{
    for (const char *name = NULL; (name = conf_next(conf, CONF_EXPECTED, name)) != NULL;)
        if (g_str_equal(name, host))
            return g_get_monotonic_time() - started < START_SECONDS * G_TIME_SPAN_SECOND;
    return false;
}

void
notice_denial(const char *host, uint16_t port, const char *reason)
{
    if (!whitelist_can_list(host) || is_expected(host) || !may_show(false))
        return;

    /* A reason may quote the Jail, so it is left to the log. */
    g_autofree char *entry = whitelist_entry_for(host, port);
    g_autofree char *summary = g_strconcat("slop denied ", entry, NULL);
    bool can_add = reason == NULL && conf_get(conf, CONF_PERSISTENT) != NULL;
    g_autofree char *body = g_strdup_printf(
        "For %s. %s%s", conf_get(conf, CONF_TITLE),
        can_add ? "To allow it: slop hosts add " : "See: slop log", can_add ? entry : "");
    int channel = show(summary, body, false);
    g_clear_fd(&channel, NULL);
}

/* The command names the launch, since it may be run in any folder. */
static void
advise_grant(const char *summary, const char *purpose, const char *option, uint16_t port)
{
    g_autofree char *body =
        g_strdup_printf("For %s. To %s it: slop grant --%s %u --launch %d",
                        conf_get(conf, CONF_TITLE), purpose, option, port, launcher);
    int channel = may_show(false) ? show(summary, body, false) : -1;
    g_clear_fd(&channel, NULL);
}

void
notice_refused_port(uint16_t port, bool can_grant)
{
    g_autofree char *summary = g_strdup_printf("slop denied " LOOPBACK_NAME ":%u", port);
    if (can_grant)
        advise_grant(summary, "allow", CONF_FORWARD, port);
    else
        notice_denial(LOOPBACK_NAME, port, "");
}

void
notice_server(uint16_t port)
{
    g_autofree char *summary = g_strdup_printf("A Jail has a server at port %u", port);
    advise_grant(summary, "open", CONF_PUBLISH, port);
}

int
notice_question(const char *entry)
{
    if (!may_show(true))
        return -1;
    g_autofree char *summary = g_strdup_printf("Allow %s?", entry);
    g_autofree char *body =
        g_strdup_printf("%s is waiting for it. You can also answer with: slop hosts review",
                        conf_get(conf, CONF_TITLE));
    return show(summary, body, true);
}
