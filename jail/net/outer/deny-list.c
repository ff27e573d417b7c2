#include "jail/net/outer/deny-list.h"

#include <netdb.h>
#include <string.h>

static Whitelist *deny_list;

void
deny_list_init(const GString *conf)
{
    deny_list = conf_get_deny_list(conf);
}

static bool
has_address(const char *name, Address address)
{
    bool found = false;
    struct addrinfo *list = NULL;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list) != 0)
        return false;
    for (const struct addrinfo *item = list; item != NULL; item = item->ai_next)
        found |= address_in(address, address_of(item->ai_addr), ADDRESS_BITS);
    freeaddrinfo(list);
    return found;
}

bool
deny_list_blocks(Address address, bool by_number)
{
    for (unsigned i = 0; i < deny_list->rules->len; i++) {
        const HostRule *rule = &g_array_index(deny_list->rules, HostRule, i);
        if (rule->name == NULL
                ? address_in(address, rule->network, rule->prefix)
                : by_number && rule->name[0] != '.' && has_address(rule->name, address))
            return true;
    }
    return false;
}
