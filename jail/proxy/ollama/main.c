/* slop-relay: passes HTTP from ports of a Jail's loopback to the same ports of the host's, as far
 * as each port's rules permit; see rules.h. It is confined as http/relay.h says, and holds no
 * secret. */
#include <malloc.h>

#include "jail/policy/conf-keys.h"
#include "jail/proxy/ollama/serve.h"
#include "jail/sys/conf.h"
#include "jail/sys/seccomp/seccomp.h"

int
main(void)
{
    const GString *conf = conf_receive(RELAY_CONF_RULES);
    mallopt(M_ARENA_MAX, 1); /* or each thread's arena would keep what its parser has freed */

    GPtrArray *all = g_ptr_array_new();
    for (const char *text = NULL; (text = conf_next(conf, RELAY_CONF_RULES, text)) != NULL;) {
        const json_t *rules = json_loads(text, 0, NULL);
        if (rules == NULL)
            relay_die("read its rules");
        uint16_t port = (uint16_t)json_integer_value(json_object_get(rules, "port"));
        OllamaServer *server = g_new(OllamaServer, 1);
        *server = (OllamaServer){rules, port, relay_dial, all};
        g_ptr_array_add(all, server);
        relay_add_port(port, "", server);
    }
    relay_set_up(&seccomp_relay);
    relay_run(&ollama_service);
}
