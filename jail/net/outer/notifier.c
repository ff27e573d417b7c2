/* slop-notify: shows one desktop notification, as notice.h describes. It is a program of its own so
 * that no Gate loads GIO, or waits for a desktop. */
#include <gio/gio.h>
#include <glib-unix.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/seccomp/seccomp.h"

#define SERVICE "org.freedesktop.Notifications"
#define OBJECT "/org/freedesktop/Notifications"
#define BUS_SECONDS 5
#define URGENCY_CRITICAL 2 /* it stays until it is answered */

static GDBusConnection *bus;
static guint32 shown;

static GVariant *
call(const char *method, GVariant *arguments, const GVariantType *reply)
{
    return g_dbus_connection_call_sync(bus, SERVICE, OBJECT, SERVICE, method, arguments, reply,
                                       G_DBUS_CALL_FLAGS_NONE, -1, NULL, NULL);
}

static void
on_action(GDBusConnection *connection, const char *sender, const char *path, const char *interface,
          const char *name, GVariant *arguments, void *unused)
{
    guint32 id = 0;
    const char *word = NULL;
    if (g_variant_is_of_type(arguments, G_VARIANT_TYPE("(us)")))
        g_variant_get(arguments, "(u&s)", &id, &word);
    if (word == NULL || id != shown)
        return;

    Packet packet = packet_make(PACKET_ANSWER, 0);
    g_strlcpy(packet.text, word, sizeof packet.text);
    channel_send(CHANNEL_FD, &packet, false);
}

static gboolean
on_settled(int fd, GIOCondition condition, void *unused)
{
    alarm(BUS_SECONDS);
    call("CloseNotification", g_variant_new("(u)", shown), NULL);
    _exit(0);
}

static bool
show(const char *summary, const char *body, bool asks)
{
    static const char *const actions[] = {"once",  "For this launch", "always", "Always",
                                          "never", "Never",           NULL};
    GVariantDict hints;
    g_variant_dict_init(&hints, NULL);
    if (asks)
        g_variant_dict_insert(&hints, "urgency", "y", URGENCY_CRITICAL);

    g_autofree char *valid = g_utf8_make_valid(body, -1);
    g_autofree char *text = g_markup_escape_text(valid, -1);
    g_autoptr(GVariant) reply =
        call("Notify",
             g_variant_new("(susss^as@a{sv}i)", "slop", 0, "security-high", summary, text,
                           asks ? actions : actions + G_N_ELEMENTS(actions) - 1,
                           g_variant_dict_end(&hints), asks ? 0 : -1),
             G_VARIANT_TYPE("(u)"));
    if (reply != NULL)
        g_variant_get(reply, "(u)", &shown);
    return reply != NULL;
}

int
main(void)
{
    const GString *conf = conf_receive(NOTIFIER_CONF_SUMMARY);
    bool asks = conf_get(conf, NOTIFIER_CONF_ASK) != NULL;
    if (!seccomp_confine(&seccomp_bus_client))
        _exit(1);

    alarm(BUS_SECONDS);
    bus = g_dbus_connection_new_for_address_sync(conf_get(conf, CONF_BUS),
                                                 G_DBUS_CONNECTION_FLAGS_AUTHENTICATION_CLIENT |
                                                     G_DBUS_CONNECTION_FLAGS_MESSAGE_BUS_CONNECTION,
                                                 NULL, NULL, NULL);
    if (bus == NULL)
        _exit(1);
    g_dbus_connection_signal_subscribe(bus, SERVICE, SERVICE, "ActionInvoked", OBJECT, NULL,
                                       G_DBUS_SIGNAL_FLAGS_NONE, on_action, NULL, NULL);
    if (!show(conf_get(conf, NOTIFIER_CONF_SUMMARY), conf_get(conf, NOTIFIER_CONF_BODY), asks) ||
        !asks)
        _exit(0);

    alarm(0); /* the question has its own limit */
    g_unix_fd_add(CHANNEL_FD, G_IO_HUP, on_settled, NULL);
    for (;;)
        g_main_context_iteration(NULL, TRUE);
}
