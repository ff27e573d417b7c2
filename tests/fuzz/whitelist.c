/* The input is an entry of the Host Whitelist, and then a host to match. */
#include "jail/policy/whitelist.h"

#include "tests/fuzz/fuzz.h"

static const uint16_t ports[] = {22, 443, 8080};

/* The Gate parses what the launcher prints, and must get the same rules. */
static void
check_normal_form(const Whitelist *typed, const char *normal)
{
    g_autofree char *twice = whitelist_normal_form(normal, NULL);
    g_assert_cmpstr(twice, ==, normal);

    g_autoptr(Whitelist) printed = whitelist_new();
    g_assert_true(whitelist_add(printed, normal, NULL));
    g_assert_cmpuint(printed->rules->len, ==, typed->rules->len);
    for (unsigned i = 0; i < typed->rules->len; i++) {
        const HostRule *one = &g_array_index(typed->rules, HostRule, i);
        const HostRule *other = &g_array_index(printed->rules, HostRule, i);
        g_assert_cmpstr(one->name, ==, other->name);
        g_assert_true(one->port == other->port && one->prefix == other->prefix);
        g_assert_true(one->name != NULL || address_equal(one->network, other->network));
    }
}

static void
check_this_machine_stays_out(const Whitelist *whitelist)
{
    static const char *const hosts[] = {"localhost", "127.0.0.1",   "::1",
                                        "0.0.0.0",   "169.254.0.1", JAIL_ADDRESS_TEXT};
    for (size_t i = 0; i < G_N_ELEMENTS(hosts); i++)
        g_assert_cmpint(whitelist_match(whitelist, hosts[i], 0), ==, MATCH_NONE);
}

static void
check_denial_wins(Whitelist *whitelist, const char *entry, const char *host)
{
    HostMatch before[G_N_ELEMENTS(ports)];
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
        before[i] = whitelist_match(whitelist, host, ports[i]);

    g_assert_true(whitelist_deny(whitelist, entry, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
        HostMatch after = whitelist_match(whitelist, host, ports[i]);
        g_assert_true(after == MATCH_DENIED || (after == MATCH_NONE && before[i] == MATCH_NONE));
    }
}

/* What slop advises for a denied host must let it through. */
static void
check_advice(const char *host, uint16_t port)
{
    g_autofree char *entry = whitelist_entry_for(host, port);
    g_autoptr(Whitelist) whitelist = whitelist_new();
    g_assert_true(whitelist_add(whitelist, entry, NULL));
    g_assert_cmpint(whitelist_match(whitelist, host, port), ==, MATCH_EXACT);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) entry = fuzz_take_part(&data, &size);
    g_autoptr(GString) host = fuzz_take_part(&data, &size);
    for (size_t i = 0; i < G_N_ELEMENTS(ports) && whitelist_can_list(host->str); i++)
        check_advice(host->str, ports[i]);

    g_autoptr(GError) error = NULL;
    g_autoptr(Whitelist) whitelist = whitelist_new();
    g_autofree char *normal = whitelist_normal_form(entry->str, NULL);
    bool added = whitelist_add(whitelist, entry->str, &error);
    g_assert_true(added == (normal != NULL) && added == (error == NULL));
    if (!added)
        return 0;

    check_normal_form(whitelist, normal);
    check_this_machine_stays_out(whitelist);
    check_denial_wins(whitelist, entry->str, host->str);
    return 0;
}
