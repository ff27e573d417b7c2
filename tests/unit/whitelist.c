#include "jail/policy/whitelist.h"

#include "tests/unit/unit.h"

/* The normal form of @entry, or NULL if it is refused. */
static char *
normal(const char *entry)
{
    g_autoptr(Whitelist) whitelist = whitelist_new();
    g_autoptr(GError) error = NULL;
    if (!whitelist_add(whitelist, entry, &error)) {
        assert_non_null(error);
        return NULL;
    }
    g_auto(GStrv) entries = whitelist_entries(whitelist);
    return g_strdup(entries[0]);
}

static void
test_entries_are_normalised(void **state)
{
    static const char *const pairs[][2] = {
        {" GitHub.com. ", "github.com"},
        {"*.Example.COM.:8443", "*.example.com:8443"},
        {"192.0.2.7/32", "192.0.2.7"},
        {"192.0.2.0/24:22", "192.0.2.0/24:22"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"2607:6BC0:0::/32", "2607:6bc0::/32"},
        {"[2001:db8::1]", "2001:db8::1"},
        {"[2001:db8::1]:80", "[2001:db8::1]:80"},
        {"2001:db8::/32:80", "[2001:db8::/32]:80"},
        {"[2001:db8::]/32:80", "[2001:db8::/32]:80"},
        {"::ffff:192.0.2.1", "192.0.2.1"},
        {"@NPM", "registry.npmjs.org:443"},
        {"_srv.1e100.net", "_srv.1e100.net"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        g_autofree char *entry = normal(pairs[i][0]);
        assert_string_equal(entry, pairs[i][1]);
    }
}

static void
test_ambiguous_entries_are_refused(void **state)
{
    static const char *const entries[] = {
        "",
        ".",
        "*",
        "*.",
        "a.*.com",
        "*a.com",
        ".a.com",
        "a..com",
        "a b",
        "a.com:",
        "a.com:0",
        "a.com:65536",
        "a.com:-1",
        "a.com/path",
        "2130706433",
        "0x7f.0x1",
        "127.1",
        "192.0.2.010",
        "192.0.2.0/",
        "1.2.3.4/33",
        "169.254.0.1",
        "198.18.1.0",
        "[::1]:80",
        "a.localhost",
        "fe80::1",
        "2001:db8::1/32",
        "[a.com]",
        "[2001:db8::1",
        "2001:db8::1%lo",
        "@nope",
        "a.com\nb",
        "\xff",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        g_autofree char *entry = normal(entries[i]);
        if (entry != NULL)
            fail_msg("\"%s\" was taken as %s", entries[i], entry);
    }
}

/* The Gate parses what the launcher prints, and must get the same rules. */
static void
test_normal_form_is_its_own_normal_form(void **state)
{
    static const char *const pieces[] = {"a", "B",        ".",      "*.", "1", "0", ":",
                                         "/", "10.0.0.0", "2001::", "[",  "]", "8", " "};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int accepted = 0;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) entry = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 1, 7); left > 0; left--)
            g_string_append(entry, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);

        g_autofree char *once = normal(entry->str);
        g_autofree char *twice = once != NULL ? normal(once) : NULL;
        assert_int_equal(g_strcmp0(once, twice), 0);
        accepted += once != NULL;
    }
    assert_true(accepted > 500);
}

static void
test_exact_name_outranks_a_wildcard_and_no_range_covers_loopback(void **state)
{
    g_autoptr(Whitelist) whitelist = whitelist_new();
    assert_true(whitelist_add(whitelist, "*.corp.example", NULL));
    assert_true(whitelist_add(whitelist, "npm.corp.example:443", NULL));
    assert_true(whitelist_add(whitelist, "0.0.0.0/0:8080", NULL));

    assert_int_equal(whitelist_match(whitelist, "npm.corp.example", 443), MATCH_EXACT);
    assert_int_equal(whitelist_match(whitelist, "npm.corp.example", 80), MATCH_WILDCARD);
    assert_int_equal(whitelist_match(whitelist, ".corp.example", 80), MATCH_NONE);
    assert_int_equal(whitelist_match(whitelist, "a b.corp.example", 80), MATCH_NONE);
    assert_int_equal(whitelist_match(whitelist, "192.0.2.1", 8080), MATCH_EXACT);
    assert_int_equal(whitelist_match(whitelist, "127.0.0.1", 8080), MATCH_NONE);
    assert_int_equal(whitelist_match(whitelist, "169.254.0.1", 8080), MATCH_NONE);
    assert_int_equal(whitelist_match(whitelist, "any.example", 8080), MATCH_NONE);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_entries_are_normalised),
        cmocka_unit_test(test_ambiguous_entries_are_refused),
        cmocka_unit_test(test_normal_form_is_its_own_normal_form),
        cmocka_unit_test(test_exact_name_outranks_a_wildcard_and_no_range_covers_loopback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
