/* Random Host Whitelists, against a model that knows labels and numbers, and parses nothing. */
#include <string.h>

#include "jail/policy/whitelist.h"
#include "tests/unit/unit.h"

#define ROUNDS 3000
#define RULES_MAX 6
#define LABELS_MAX 4

/* "ab" ends in "b", which a wildcard must not take for that label. */
static const char *const labels[] = {"a", "b", "ab"};
static const uint16_t ports[] = {0, 22, 80, 443, 8080};

typedef enum {
    KIND_NAME,
    KIND_IPV4, /* in 192.0.2.0/24 */
    KIND_IPV6, /* in 2001:db8::/120 */
    KIND_COUNT,
} Kind;

typedef struct {
    Kind kind;
    int labels[LABELS_MAX]; /* the last one first */
    int count;
    unsigned number; /* an address's last byte */
} Host;

typedef struct {
    Host host;
    bool is_wildcard;
    unsigned free_bits; /* of a range */
    uint16_t port;
    bool denies;
} Rule;

static Host
draw_host(GRand *random, int labels_max)
{
    Host host = {.kind = g_rand_int_range(random, 0, KIND_COUNT)};
    host.count = g_rand_int_range(random, 1, labels_max + 1);
    host.number = g_rand_int_range(random, 0, 32);
    for (int i = 0; i < host.count; i++)
        host.labels[i] = g_rand_int_range(random, 0, G_N_ELEMENTS(labels));
    return host;
}

static uint16_t
draw_port(GRand *random)
{
    return ports[g_rand_int_range(random, 0, G_N_ELEMENTS(ports))];
}

static Rule
draw_rule(GRand *random)
{
    Rule rule = {.host = draw_host(random, 2)};
    rule.is_wildcard = g_rand_boolean(random);
    rule.free_bits = g_rand_int_range(random, 0, 6);
    rule.host.number -= rule.host.number % (1U << rule.free_bits);
    rule.port = g_rand_boolean(random) ? draw_port(random) : 0;
    rule.denies = g_rand_int_range(random, 0, 4) == 0;
    return rule;
}

static GString *
spell_host(const Host *host)
{
    GString *text = g_string_new(NULL);
    if (host->kind != KIND_NAME)
        g_string_printf(text, host->kind == KIND_IPV4 ? "192.0.2.%u" : "2001:db8::%x",
                        host->number);
    for (int i = host->count; host->kind == KIND_NAME && i-- > 0;)
        g_string_append_printf(text, "%s%s", labels[host->labels[i]], i > 0 ? "." : "");
    return text;
}

/* In one of the ways that a user might. */
static GString *
spell_rule(const Rule *rule, GRand *random)
{
    Kind kind = rule->host.kind;
    GString *text = spell_host(&rule->host);
    if (kind == KIND_NAME)
        g_string_append(g_string_prepend(text, rule->is_wildcard ? "*." : ""),
                        g_rand_boolean(random) ? "." : "");
    else if (rule->free_bits > 0 || g_rand_boolean(random))
        g_string_append_printf(text, "/%u", (kind == KIND_IPV4 ? 32 : 128) - rule->free_bits);
    if (kind == KIND_IPV6 && (rule->port != 0 || g_rand_boolean(random)))
        g_string_append(g_string_prepend(text, "["), "]");
    if (rule->port != 0)
        g_string_append_printf(text, ":%u", rule->port);
    return g_rand_boolean(random) ? g_string_ascii_up(text) : text;
}

static bool
model_covers(const Rule *rule, const Host *host)
{
    if (host->kind != rule->host.kind)
        return false;
    if (host->kind != KIND_NAME)
        return host->number >= rule->host.number &&
               host->number < rule->host.number + (1U << rule->free_bits);
    return (rule->is_wildcard ? host->count > rule->host.count : host->count == rule->host.count) &&
           memcmp(host->labels, rule->host.labels, rule->host.count * sizeof(int)) == 0;
}

/* Port 0 asks whether any port is open, which a denial of one port does not settle. */
static HostMatch
model_match(const Rule *rules, int count, const Host *host, uint16_t port)
{
    bool denied = false, exact = false, wild = false;
    for (const Rule *rule = rules; rule < rules + count; rule++) {
        if (!model_covers(rule, host))
            continue;
        bool is_usual = port == 22 || port == 80 || port == 443;
        bool allows =
            !rule->denies && (port == 0 || (rule->port == 0 ? is_usual : rule->port == port));
        denied |= rule->denies && (rule->port == 0 || rule->port == port);
        *(host->kind == KIND_NAME && rule->is_wildcard ? &wild : &exact) |= allows;
    }
    return denied ? MATCH_DENIED : exact ? MATCH_EXACT : wild ? MATCH_WILDCARD : MATCH_NONE;
}

static void
test_matching_agrees_with_a_plain_model(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned seen[MATCH_EXACT + 1] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        Rule rules[RULES_MAX];
        int count = g_rand_int_range(random, 0, RULES_MAX + 1);
        g_autoptr(Whitelist) whitelist = whitelist_new();
        g_autoptr(GString) story = g_string_new(NULL);
        for (int i = 0; i < count; i++) {
            rules[i] = draw_rule(random);
            g_autoptr(GString) entry = spell_rule(&rules[i], random);
            assert_true(
                (rules[i].denies ? whitelist_deny : whitelist_add)(whitelist, entry->str, NULL));
            g_string_append_printf(story, "%s %s\n", rules[i].denies ? "deny" : "allow",
                                   entry->str);
        }

        for (int question = 0; question < 20; question++) {
            Host host = draw_host(random, LABELS_MAX);
            uint16_t port = draw_port(random);
            g_autoptr(GString) name = spell_host(&host);
            HostMatch expected = model_match(rules, count, &host, port);
            HostMatch found = whitelist_match(whitelist, name->str, port);
            if (found != expected)
                fail_msg("%s at port %u is %d, not %d, under:\n%s", name->str, port, found,
                         expected, story->str);
            seen[expected]++;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(seen); i++)
        assert_true(seen[i] > 200);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_matching_agrees_with_a_plain_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
