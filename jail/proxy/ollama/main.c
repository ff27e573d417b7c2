/* slop-relay: passes HTTP from ports of a Jail's loopback to the same ports of the host's, as far
 * as the rules on its standard input permit: an array of what rules.h describes.
 *
 * It stands as setup.h says, cannot open a file, and holds no secret. It lasts as long as the
 * Jail. */
#include <event2/event.h>
#include <stdio.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/proxy/ollama/exchange.h"
#include "jail/proxy/setup.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/namespace.h"
#include "jail/sys/seccomp/seccomp.h"

#define EVERY_METHOD UINT16_MAX /* so that each gets a refusal of ours */

static uint16_t
port_of(const json_t *rules)
{
    return (uint16_t)json_integer_value(json_object_get(rules, "port"));
}

static void
serve(struct event_base *base, const json_t *rules)
{
    Service *service = g_new(Service, 1);
    *service =
        (Service){.rules = rules, .port = port_of(rules), .base = base, .gate = RELAY_CHANNEL_FD};

    struct evhttp *server = evhttp_new(base);
    evhttp_set_allowed_methods(server, EVERY_METHOD);
    evhttp_set_max_headers_size(server, EXCHANGE_HEADERS_MAX);
    evhttp_set_max_body_size(server, EXCHANGE_BODY_MAX);
    evhttp_set_flags(server, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_timeout(server, 2 * EXCHANGE_IDLE_SECONDS);
    evhttp_set_default_content_type(server, NULL);
    evhttp_set_gencb(server, exchange_start, service);
    if (evhttp_accept_socket(server, relay_setup_listen(service->port)) < 0)
        relay_setup_die("listen");
}

static void
on_end(evutil_socket_t fd, short events, void *unused)
{
    channel_tell(CHANNEL_FD, PACKET_FINISHED, 0);
    _exit(0);
}

/* Its warnings would be about the Jail's requests, and as many as the Jail likes. */
static void
ignore_warning(int severity, const char *text)
{
}

int
main(void)
{
    const GString *conf = conf_receive(RELAY_CONF_RULES);
    json_t *all = json_array();
    for (const char *text = NULL; (text = conf_next(conf, RELAY_CONF_RULES, text)) != NULL;)
        if (json_array_append_new(all, json_loads(text, 0, NULL)) < 0)
            relay_setup_die("read its rules");
    event_set_log_callback(ignore_warning);
    struct event_base *base = event_base_new();
    if (base == NULL)
        relay_setup_die("start");
    int jail = relay_setup_enter();

    size_t i;
    const json_t *rules;
    json_array_foreach(all, i, rules)
        serve(base, rules);
    relay_setup_leave();
    json_array_foreach(all, i, rules)
        relay_setup_hand_to_gate(port_of(rules), "");

    if (event_base_once(base, jail, EV_READ, on_end, NULL, NULL) < 0 ||
        event_base_once(base, RELAY_CHANNEL_FD, EV_READ, on_end, NULL, NULL) < 0 ||
        !namespace_drop_capabilities(false) || !seccomp_confine(&seccomp_relay))
        relay_setup_die("confine itself");
    channel_tell(CHANNEL_FD, PACKET_READY, 0);
    event_base_dispatch(base);
    relay_setup_die("wait for requests");
}
