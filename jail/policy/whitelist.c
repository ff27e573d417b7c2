#include "jail/policy/whitelist.h"

#include <string.h>

#include "jail/policy/conf-keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/path.h"
#include "vault/error.h"

#define LABEL_LENGTH_MAX 63
#define ENTRY_LENGTH_MAX 300

/* No wildcards, and no host where anybody can rent a bucket. */
const HostSet host_sets[] = {
    {"@crates", LIST("crates.io:443", "index.crates.io:443", "static.crates.io:443")},
    {"@github",
     LIST("github.com", "api.github.com:443", "codeload.github.com:443", "ssh.github.com:443",
          "github-cloud.githubusercontent.com:443", "objects.githubusercontent.com:443",
          "raw.githubusercontent.com:443", "release-assets.githubusercontent.com:443")},
    {"@go", LIST("proxy.golang.org:443", "sum.golang.org:443")},
    {"@nix", LIST("cache.nixos.org:443", "channels.nixos.org:443", "releases.nixos.org:443",
                  "tarballs.nixos.org:443")},
    {"@npm", LIST("registry.npmjs.org:443", "registry.yarnpkg.com:443", "repo.yarnpkg.com:443")},
    {"@pypi", LIST("pypi.org:443", "files.pythonhosted.org:443")},
    {0},
};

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
    return fail_with(error, "cannot allow \"%.100s\": %s%s%s%s", entry, why,
                     spelling != NULL ? "; write \"" : ".", spelling != NULL ? spelling : "",
                     spelling != NULL ? "\"." : "");
}

char *
host_rule_format(const HostRule *rule)
{
    char address[INET6_ADDRSTRLEN];
    address_format(rule->network, address);
    bool is_ipv6 = rule->name == NULL && !address_is_ipv4(rule->network);

    GString *text = g_string_new(rule->name != NULL && rule->name[0] == '.' ? "*" : "");
    g_string_append(text, rule->name != NULL ? rule->name : address);
    if (rule->name == NULL && rule->prefix < ADDRESS_BITS)
        g_string_append_printf(text, "/%u", rule->prefix - (is_ipv6 ? 0 : IPV4_PREFIX(0)));
    if (rule->port != 0 && is_ipv6)
        g_string_append_c(g_string_prepend_c(text, '['), ']');
    if (rule->port != 0)
        g_string_append_printf(text, ":%u", rule->port);
    return g_string_free(text, FALSE);
}

static bool
parse_addresses(const char *entry, bool is_ipv6, const char *prefix, HostRule *rule, GError **error)
{
    unsigned skipped = is_ipv6 ? 0 : IPV4_PREFIX(0);
    guint64 bits = ADDRESS_BITS - skipped;
    if (prefix != NULL && !g_ascii_string_to_unsigned(prefix, 10, 0, bits, &bits, NULL))
        return refuse(entry, is_ipv6 ? "a range ends in /0 to /128" : "a range ends in /0 to /32",
                      NULL, error);

    rule->prefix = (unsigned)bits + skipped;
    if (!address_equal(rule->network, address_first(rule->network, rule->prefix))) {
        rule->network = address_first(rule->network, rule->prefix);
        g_autofree char *spelling = host_rule_format(rule);
        return refuse(entry, "a range starts at its first address", spelling, error);
    }
    if (address_class(rule->network) == ADDRESS_FORBIDDEN &&
        address_class(address_last(rule->network, rule->prefix)) == ADDRESS_FORBIDDEN && bits > 0)
        return refuse(
            entry,
            "loopback, link-local and multicast addresses stay out of a Sandbox. For a port of the loopback, use --forward, with slop grant or a launch",
            NULL, error);
    if (rule->prefix >= STAND_IN_PREFIX && address_is_stand_in(rule->network))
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
        return refuse(
            entry,
            "the host's loopback stays out of a Sandbox. For one port, use --forward, with slop grant or a launch",
            NULL, error);

    rule->name = g_strdup(name == host ? name : name - 1);
    return true;
}

/* Cuts ":PORT" off @host. Returns the port's text, or NULL. */
static const char *
cut_port(char *host)
{
    char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    char *after = bracket != NULL ? bracket : strchr(host, '/');
    char *colon = strchr(after != NULL ? after : host, ':');
    if (colon != strrchr(host, ':') ||
        (bracket != NULL && bracket[1] != '\0' && strchr(":/", bracket[1]) == NULL))
        return NULL;

    if (colon != NULL)
        *colon = '\0';
    return colon != NULL ? colon + 1 : NULL;
}

static void
cut_brackets(char *host)
{
    char *bracket = host[0] == '[' && strchr(host, ':') != NULL ? strchr(host, ']') : NULL;
    if (bracket == NULL || (bracket[1] != '\0' && bracket[1] != '/'))
        return;
    memmove(bracket, bracket + 1, strlen(bracket));
    memmove(host, host + 1, strlen(host));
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
        return fail_with(error, "cannot allow a URL, only its host; write \"%s\".",
                         user_end != NULL ? user_end + 1 : authority);
    }

    const char *port_text = cut_port(host);
    guint64 port = 0;
    if (port_text != NULL && !g_ascii_string_to_unsigned(port_text, 10, 1, UINT16_MAX, &port, NULL))
        return refuse(entry, "a port is a number from 1 to 65535", NULL, error);
    rule->port = (uint16_t)port;

    cut_brackets(host);
    char *slash = strchr(host, '/');
    if (slash != NULL)
        *slash = '\0';
    if (address_parse(host, &rule->network))
        return parse_addresses(entry, strchr(host, ':') != NULL, slash != NULL ? slash + 1 : NULL,
                               rule, error);
    if (slash != NULL)
        return refuse(entry, "a host has no path", host, error);
    return parse_name(entry, host, rule, error);
}

const HostSet *
host_set_find(const char *name)
{
    for (const HostSet *set = host_sets; set->name != NULL; set++)
        if (g_str_equal(set->name, name))
            return set;
    return NULL;
}

static const HostSet *
find_set(const char *entry, GError **error)
{
    g_autofree char *name = g_strstrip(g_ascii_strdown(entry, -1));
    const HostSet *found = host_set_find(name);
    if (found != NULL)
        return found;

    g_autoptr(GString) why = g_string_new("there is no such set. Known sets:");
    for (const HostSet *set = host_sets; set->name != NULL; set++)
        g_string_append_printf(why, " %s", set->name);
    refuse(entry, why->str, NULL, error);
    return NULL;
}

static bool
names_a_set(const char *entry)
{
    return entry[strspn(entry, " \t")] == '@';
}

static bool
add(Whitelist *whitelist, const char *entry, bool denies, GError **error)
{
    if (names_a_set(entry)) {
        const HostSet *set = find_set(entry, error);
        bool added = set != NULL;
        for (size_t i = 0; added && set->entries[i] != NULL; i++)
            added = add(whitelist, set->entries[i], denies, error);
        return added;
    }
    if (whitelist->rules->len == WHITELIST_ENTRIES_MAX)
        return refuse(entry,
                      "a Host Whitelist holds " G_STRINGIFY(
                          WHITELIST_ENTRIES_MAX) " entries; use wildcards or ranges",
                      NULL, error);

    HostRule rule = {.denies = denies};
    if (!parse_rule(entry, &rule, error))
        return false;
    g_array_append_val(whitelist->rules, rule);
    return true;
}

bool
whitelist_add(Whitelist *whitelist, const char *entry, GError **error)
{
    return add(whitelist, entry, false, error);
}

bool
whitelist_deny(Whitelist *whitelist, const char *entry, GError **error)
{
    return add(whitelist, entry, true, error);
}

char *
whitelist_normal_form(const char *entry, GError **error)
{
    if (names_a_set(entry)) {
        const HostSet *set = find_set(entry, error);
        return set != NULL ? g_strdup(set->name) : NULL;
    }

    HostRule rule = {0};
    char *text = parse_rule(entry, &rule, error) ? host_rule_format(&rule) : NULL;
    host_rule_clear(&rule);
    return text;
}

bool
whitelist_can_list(const char *host)
{
    Address address;
    g_autofree char *normal = host_name_is_normal(host) || address_parse(host, &address)
                                  ? whitelist_normal_form(host, NULL)
                                  : NULL;
    return g_strcmp0(normal, host) == 0 && host[0] != '-'; /* it goes into commands */
}

static bool
is_among(const uint16_t *ports, uint16_t port)
{
    while (*ports != 0 && *ports != port)
        ports++;
    return *ports == port;
}

char *
whitelist_entry_for(const char *host, uint16_t port)
{
    if (is_among(usual_ports, port))
        return g_strdup(host);
    return g_strdup_printf(strchr(host, ':') != NULL ? "[%s]:%u" : "%s:%u", host, port);
}

GStrv
whitelist_entries(const Whitelist *whitelist)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();

    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        const HostRule *rule = &g_array_index(whitelist->rules, HostRule, i);
        if (rule->denies)
            continue;
        char *entry = host_rule_format(rule);
        if (!g_hash_table_contains(seen, entry))
            g_strv_builder_add(entries, entry);
        g_hash_table_add(seen, entry);
    }
    return g_strv_builder_end(entries);
}

bool
host_rule_covers(const HostRule *rule, const char *host)
{
    Address address;
    if (rule->name == NULL)
        return address_parse(host, &address) && address_in(address, rule->network, rule->prefix) &&
               address_class(address) != ADDRESS_FORBIDDEN && !address_is_stand_in(address);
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

HostMatch
whitelist_match(const Whitelist *whitelist, const char *host, uint16_t port)
{
    HostMatch best = MATCH_NONE;
    for (unsigned i = 0; i < whitelist->rules->len; i++) {
        const HostRule *rule = &g_array_index(whitelist->rules, HostRule, i);
        uint16_t room[2];
        bool has_port = rule->denies ? rule->port == 0 || rule->port == port
                                     : is_among(host_rule_ports(rule, room), port);
        if (!has_port || !host_rule_covers(rule, host))
            continue;
        if (rule->denies)
            return MATCH_DENIED;
        best = MAX(best, rule->name == NULL || rule->name[0] != '.' ? MATCH_EXACT : MATCH_WILDCARD);
    }
    return best;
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
            g_error("the provider deny list has a malformed entry");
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
