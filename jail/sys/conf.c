#include "jail/sys/conf.h"

#include <string.h>
#include <unistd.h>

void
conf_add(GString *conf, const char *key, const char *value)
{
    if (value != NULL)
        g_string_append_printf(conf, "%s=%s%c", key, value, '\0');
}

void
conf_add_number(GString *conf, const char *key, unsigned value)
{
    g_string_append_printf(conf, "%s=%u%c", key, value, '\0');
}

GString *
conf_read(int fd)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    char buffer[4096];
    ssize_t count;
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(conf, buffer, count);
    return count == 0 ? g_steal_pointer(&conf) : NULL;
}

const char *
conf_next(const GString *conf, const char *key, const char *previous)
{
    size_t length = strlen(key);
    for (const char *entry = previous != NULL ? previous + strlen(previous) + 1 : conf->str;
         entry < conf->str + conf->len; entry += strlen(entry) + 1)
        if (strncmp(entry, key, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}

const char *
conf_get(const GString *conf, const char *key)
{
    return conf_next(conf, key, NULL);
}

unsigned
conf_pair(PortPair pair)
{
    return (unsigned)pair.listened << 16 | pair.target;
}

unsigned
conf_to_number(const char *value)
{
    return value != NULL ? (unsigned)g_ascii_strtoull(value, NULL, 10) : 0;
}

PortPair
conf_to_pair(const char *value)
{
    return (PortPair){(uint16_t)(conf_to_number(value) >> 16), (uint16_t)conf_to_number(value)};
}

void
conf_add_hosts(GString *conf, const Whitelist *hosts)
{
    for (unsigned i = 0; i < hosts->rules->len; i++) {
        const HostRule *rule = &g_array_index(hosts->rules, HostRule, i);
        g_autofree char *entry = host_rule_format(rule);
        conf_add(conf, rule->denies ? CONF_DENY : CONF_ALLOW, entry);
    }
}

Whitelist *
conf_get_deny_list(const GString *conf)
{
    Whitelist *deny_list = whitelist_new();
    for (const char *entry = NULL; (entry = conf_next(conf, CONF_DENY_LIST, entry)) != NULL;)
        if (!whitelist_deny(deny_list, entry, NULL))
            g_error("the fence has a malformed entry");
    return deny_list;
}

Whitelist *
conf_get_hosts(const GString *conf)
{
    g_autoptr(Whitelist) hosts = conf_get_deny_list(conf);
    for (const char *entry = NULL; (entry = conf_next(conf, CONF_ALLOW, entry)) != NULL;)
        if (!whitelist_add(hosts, entry, NULL))
            return NULL;
    for (const char *entry = NULL; (entry = conf_next(conf, CONF_DENY, entry)) != NULL;)
        if (!whitelist_deny(hosts, entry, NULL))
            return NULL;
    return g_steal_pointer(&hosts);
}
