/* slop-seal: the relay of a sealed key. It takes plain HTTP on the Jail's loopback, puts the key in
 * the placeholder's place as request.h permits, and speaks TLS to one provider. Its standard input
 * has the rules.
 *
 * It stands as setup.h says, cannot open a file, and lasts as long as the Jail. The key is its
 * only secret. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/proxy/credential/provider.h"
#include "jail/proxy/credential/scrub.h"
#include "jail/proxy/credential/session.h"
#include "jail/proxy/setup.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/namespace.h"
#include "jail/sys/seccomp/seccomp.h"

#define SESSIONS_MAX 128 /* one more waits */
#define FULL_MILLISECONDS 50
#define STACK_SIZE (512 << 10)
#define KEY_SIZE_MAX (64 << 10)
#define KEY_SECONDS 5

static Seal seal;
static int sessions;

static void *
serve(void *client)
{
    session_serve(&seal, GPOINTER_TO_INT(client));
    g_atomic_int_add(&sessions, -1);
    return NULL;
}

static void
take_connection(int listener, const pthread_attr_t *attributes)
{
    int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (client < 0)
        return;
    g_atomic_int_inc(&sessions);
    if (pthread_create(&(pthread_t){0}, attributes, serve, GINT_TO_POINTER(client)) != 0) {
        g_atomic_int_add(&sessions, -1);
        close(client);
    }
}

static _Noreturn void
attend(int listener, int jail)
{
    /* GLib makes its C locale at the first number. Threads that meet there can be left an errno,
     * which g_ascii_string_to_unsigned takes for a bad number. */
    g_ascii_strtoull("0", NULL, 10);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (;;) {
        bool has_room = g_atomic_int_get(&sessions) < SESSIONS_MAX;
        struct pollfd watched[] = {
            {has_room ? listener : -1, POLLIN}, {jail, POLLIN}, {RELAY_CHANNEL_FD, POLLIN}};
        poll(watched, G_N_ELEMENTS(watched), has_room ? -1 : FULL_MILLISECONDS);
        if (watched[1].revents != 0 || watched[2].revents != 0)
            break;
        if (watched[0].revents != 0)
            take_connection(listener, &attributes);
    }
    channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
    _exit(0);
}

int
main(void)
{
    const GString *conf = conf_receive(RELAY_CONF_AUTHORITIES);
    if ((seal.rules = json_loads(conf_get(conf, RELAY_CONF_RULES), 0, NULL)) == NULL)
        relay_setup_die("read its rules");

    g_autoptr(GString) authorities = g_string_new(conf_get(conf, RELAY_CONF_AUTHORITIES));
    if (!provider_init(authorities))
        relay_setup_die("set up TLS");
    uint16_t port = (uint16_t)json_integer_value(json_object_get(seal.rules, "port"));
    int jail = relay_setup_enter();
    int listener = relay_setup_listen(port);
    relay_setup_leave();
    relay_setup_hand_to_gate(port, json_string_value(json_object_get(seal.rules, "host")));

    if (!namespace_drop_capabilities(false) || !secrets_init(NULL) ||
        !seccomp_confine(&seccomp_seal) ||
        (seal.key = secret_read(SEALED_KEY_FD, KEY_SIZE_MAX, KEY_SECONDS, false, NULL)) == NULL)
        relay_setup_die("confine itself");
    close(SEALED_KEY_FD);
    seal.spellings = scrub_list_spellings(seal.key);
    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    attend(listener, jail);
}
