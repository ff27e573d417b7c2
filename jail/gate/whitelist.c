#include "jail/gate/whitelist.h"

#include <string.h>

#include "jail/error.h"
#include "jail/gate/address.h"

#define LABEL_LENGTH_MAX 63
#define ENTRY_LENGTH_MAX 300

static const uint16_t usual_ports[] = {22, 80, 443, 0};

static void
host_rule_clear(void *rule)
{
    g_free(((HostRule *)rule)->name);
}

Whitelist *
whitelist_new(void)
{
    Whitelist *whitelist = g_new(Whitelist, 1);
    whitelist->rules = g_array_new(FALSE, FALSE, sizeof(HostRule));
    g_array_set_clear_func(whitelist->rules, host_rule_clear);
    return whitelist;
}

void
whitelist_free(Whitelist *whitelist)
{
    g_array_unref(whitelist->rules);
    g_free(whitelist);
}

bool
host_name_is_normal(const char *name)
{
    if (strlen(name) > HOST_NAME_LENGTH_MAX)
        return false;

    for (const char *label = name;;) {
        size_t length = strspn(label, G_CSET_a_2_z G_CSET_DIGITS "-_");
        if (length == 0 || length > LABEL_LENGTH_MAX)
            return false;
        if (label[length] != '.')
            return label[length] == '\0' && strspn(label, G_CSET_DIGITS) < length &&
                   !g_str_has_prefix(label, "0x");
        label += length + 1;
    }
}

static bool
refuse(const char *entry, const char *why, const char *spelling, GError **error)
{
    g_set_error(error, JAIL_ERROR, 0, "cannot allow \"%.100s\": %s%s%s%s", entry, why,
                spelling != NULL ? "; write \"" : ".", spelling != NULL ? spelling : "",
                spelling != NULL ? "\"." : "");
    return false;
}

static char *
format_rule(const HostRule *rule)
{
    char address[INET_ADDRSTRLEN];
    address_format(rule->network, address);

    GString *text = g_string_new(rule->name != NULL && rule->name[0] == '.' ? "*" : "");
    g_string_append(text, rule->name != NULL ? rule->name : address);
    if (rule->name == NULL && rule->prefix < 32)
        g_string_append_printf(text, "/%u", rule->prefix);
    if (rule->port != 0)
        g_string_append_printf(text, ":%u", rule->port);
    return g_string_free(text, FALSE);
}

static bool
parse_addresses(const char *entry, const char *prefix, HostRule *rule, GError **error)
{
    guint64 bits = 32;
    if (prefix != NULL && !g_ascii_string_to_unsigned(prefix, 10, 0, 32, &bits, NULL))
        return refuse(entry, "a range ends in /0 to /32", NULL, error);
    rule->prefix = (unsigned)bits;

    if (rule->network & ~address_mask(rule->prefix)) {
        rule->network &= address_mask(rule->prefix);
        g_autofree char *spelling = format_rule(rule);
        return refuse(entry, "a range starts at its first address", spelling, error);
    }
    if (address_class(rule->network) == ADDRESS_FORBIDDEN &&
        address_class(rule->network | ~address_mask(rule->prefix)) == ADDRESS_FORBIDDEN && bits > 0)
        return refuse(entry, "loopback, link-local and multicast addresses stay out of a Sandbox",
                      NULL, error);
    if (bits >= STAND_IN_PREFIX && address_in(rule->network, STAND_IN_NETWORK, STAND_IN_PREFIX))
        return refuse(entry, "198.18.0.0/15 stands for names inside a Sandbox; allow the name",
                      NULL, error);
    return true;
}

static bool
parse_name(const char *entry, char *host, HostRule *rule, GError **error)
{
    if (g_str_has_suffix(host, "."))
        host[strlen(host) - 1] = '\0';

    const char *name = g_str_has_prefix(host, "*.") ? host + 2 : host;
    if (!g_str_is_ascii(name) && g_utf8_validate(name, -1, NULL)) {
        g_autofree char *ascii = g_hostname_to_ascii(name);
        g_autofree char *spelling =
            ascii != NULL ? g_strconcat(name == host ? "" : "*.", ascii, NULL) : NULL;
        return refuse(entry, "a name is spelled in ASCII", spelling, error);
    }
    if (!host_name_is_normal(name))
        return refuse(entry,
                      "it is not like example.com, *.example.com, example.com:8443, 192.0.2.7 or "
                      "192.0.2.0/24",
                      NULL, error);
    if (g_str_equal(name, "localhost") || g_str_has_suffix(name, ".localhost"))
        return refuse(entry, "the host's loopback stays out of a Sandbox", NULL, error);

    rule->name = g_strdup(name == host ? name : name - 1);
    return true;
}

static bool
parse_rule(const char *entry, HostRule *rule, GError **error)
{
    if (strlen(entry) > ENTRY_LENGTH_MAX)
        return refuse(entry, "it is too long for a host", NULL, error);

    g_autofree char *host = g_strstrip(g_ascii_strdown(entry, -1));
    char *authority = strstr(host, "://");
    if (authority != NULL) {
        authority += strlen("://");
        authority[strcspn(authority, "/?#")] = '\0';
        const char *user_end = strrchr(authority, '@'); /* what is before it may be a password */
        g_set_error(error, JAIL_ERROR, 0, "cannot allow a URL, only its host; write \"%s\".",
                    user_end != NULL ? user_end + 1 : authority);
        return false;
    }

    char *colon = strchr(host, ':');
    if (colon != strrchr(host, ':'))
        return refuse(entry, "IPv6 addresses cannot be listed; allow the name", NULL, error);
    if (colon != NULL) {
        guint64 port = 0;
        if (!g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
            return refuse(entry, "a port is a number from 1 to 65535", NULL, error);
        rule->port = (uint16_t)port;
        *colon = '\0';
    }

    char *slash = strchr(host, '/');
    if (slash != NULL)
        *slash = '\0';
    if (address_parse(host, &rule->network))
        return parse_addresses(entry, slash != NULL ? slash + 1 : NULL, rule, error);
    if (slash != NULL)
        return refuse(entry, "a host has no path", host, error);
    return parse_name(entry, host, rule, error);
}

bool
whitelist_add(Whitelist *whitelist, const char *entry, GError **error)
{
    if (whitelist->rules->len == WHITELIST_ENTRIES_MAX)
        return refuse(entry,
                      "a Host Whitelist holds " G_STRINGIFY(
                          WHITELIST_ENTRIES_MAX) " entries; use wildcards or ranges",
                      NULL, error);

    HostRule rule = {0};
    if (!parse_rule(entry, &rule, error))
        return false;
    g_array_append_val(whitelist->rules, rule);
    return true;
}

GStrv
whitelist_entries(const Whitelist *whitelist)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();

    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        char *entry = format_rule(&g_array_index(whitelist->rules, HostRule, i));
        if (!g_hash_table_contains(seen, entry))
            g_strv_builder_add(entries, entry);
        g_hash_table_add(seen, entry);
    }
    return g_strv_builder_end(entries);
}

bool
host_rule_covers(const HostRule *rule, const char *host)
{
    uint32_t address;
    if (rule->name == NULL)
        return address_parse(host, &address) && address_in(address, rule->network, rule->prefix) &&
               address_class(address) != ADDRESS_FORBIDDEN &&
               !address_in(address, STAND_IN_NETWORK, STAND_IN_PREFIX);
    if (rule->name[0] == '.')
        return g_str_has_suffix(host, rule->name) && host_name_is_normal(host);
    return g_str_equal(host, rule->name);
}

const uint16_t *
host_rule_ports(const HostRule *rule, uint16_t ports[2])
{
    ports[0] = rule->port;
    ports[1] = 0;
    return rule->port != 0 ? ports : usual_ports;
}

static bool
host_rule_has_port(const HostRule *rule, uint16_t port)
{
    uint16_t room[2];
    for (const uint16_t *allowed = host_rule_ports(rule, room); *allowed != 0; allowed++)
        if (*allowed == port)
            return true;
    return false;
}

Match
whitelist_match(const Whitelist *whitelist, const char *host, uint16_t port)
{
    Match best = MATCH_NONE;
    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        const HostRule *rule = &g_array_index(whitelist->rules, HostRule, i);
        if (!host_rule_has_port(rule, port) || !host_rule_covers(rule, host))
            continue;
        if (rule->name == NULL || rule->name[0] != '.')
            return MATCH_EXACT;
        best = MATCH_WILDCARD;
    }
    return best;
}
