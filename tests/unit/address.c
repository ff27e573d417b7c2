#include "jail/policy/address.h"

#include "tests/unit/unit.h"

static void
assert_class(AddressClass expected, const char *const *texts)
{
    for (; *texts != NULL; texts++) {
        Address address;
        assert_true(address_parse(*texts, &address));
        if (address_class(address) != expected)
            fail_msg("%s is in the wrong class", *texts);
    }
}

static void
test_this_machine_the_link_and_multicast_are_forbidden(void **state)
{
    assert_class(ADDRESS_FORBIDDEN,
                 (const char *[]){"0.0.0.0", "127.0.0.1", "127.255.255.255", "169.254.0.1",
                                  "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "ff02::1",
                                  "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::169.254.0.1",
                                  "2002:7f00:1::1", NULL});
}

static void
test_company_networks_are_private(void **state)
{
    assert_class(ADDRESS_PRIVATE,
                 (const char *[]){"10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1",
                                  "100.64.0.1", "198.19.0.1", "fd00::1", "::ffff:10.0.0.1", NULL});
}

static void
test_the_rest_and_the_documentation_ranges_are_public(void **state)
{
    assert_class(ADDRESS_PUBLIC, (const char *[]){"172.32.0.0", "192.0.2.1", "198.51.100.1",
                                                  "2001:db8::1", "::ffff:192.0.2.1", NULL});
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_this_machine_the_link_and_multicast_are_forbidden),
        cmocka_unit_test(test_company_networks_are_private),
        cmocka_unit_test(test_the_rest_and_the_documentation_ranges_are_public),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
