#include "jail/sys/conf.h"

#include <string.h>
#include <unistd.h>

void
brief_add(GString *brief, const char *key, const char *value)
{
    if (value != NULL)
        g_string_append_printf(brief, "%s=%s%c", key, value, '\0');
}

void
brief_add_number(GString *brief, const char *key, unsigned value)
{
    g_string_append_printf(brief, "%s=%u%c", key, value, '\0');
}

GString *
brief_read(int fd)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    char buffer[4096];
    ssize_t count;
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(brief, buffer, count);
    return count == 0 ? g_steal_pointer(&brief) : NULL;
}

const char *
brief_next(const GString *brief, const char *key, const char *previous)
{
    size_t length = strlen(key);
    for (const char *entry = previous != NULL ? previous + strlen(previous) + 1 : brief->str;
         entry < brief->str + brief->len; entry += strlen(entry) + 1)
        if (strncmp(entry, key, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}

const char *
brief_get(const GString *brief, const char *key)
{
    return brief_next(brief, key, NULL);
}

unsigned
brief_pair(PortPair pair)
{
    return (unsigned)pair.listened << 16 | pair.target;
}

unsigned
brief_to_number(const char *value)
{
    return value != NULL ? (unsigned)g_ascii_strtoull(value, NULL, 10) : 0;
}

PortPair
brief_to_pair(const char *value)
{
    return (PortPair){(uint16_t)(brief_to_number(value) >> 16), (uint16_t)brief_to_number(value)};
}

void
brief_add_hosts(GString *brief, const Whitelist *hosts)
{
    for (unsigned i = 0; i < hosts->rules->len; i++) {
        const HostRule *rule = &g_array_index(hosts->rules, HostRule, i);
        g_autofree char *entry = host_rule_format(rule);
        brief_add(brief, rule->denies ? BRIEF_DENY : BRIEF_ALLOW, entry);
    }
}

Whitelist *
brief_get_fence(const GString *brief)
{
    Whitelist *fence = whitelist_new();
    for (const char *entry = NULL; (entry = brief_next(brief, BRIEF_FENCE, entry)) != NULL;)
        if (!whitelist_deny(fence, entry, NULL))
            g_error("the fence has a malformed entry");
    return fence;
}

Whitelist *
brief_get_hosts(const GString *brief)
{
    g_autoptr(Whitelist) hosts = brief_get_fence(brief);
    for (const char *entry = NULL; (entry = brief_next(brief, BRIEF_ALLOW, entry)) != NULL;)
        if (!whitelist_add(hosts, entry, NULL))
            return NULL;
    for (const char *entry = NULL; (entry = brief_next(brief, BRIEF_DENY, entry)) != NULL;)
        if (!whitelist_deny(hosts, entry, NULL))
            return NULL;
    return g_steal_pointer(&hosts);
}
