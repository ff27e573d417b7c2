#include "jail/sys/confined.h"

#include <string.h>

#include "tests/unit/unit.h"
#include "vault/secret.h"

static char *
echo(const void *text, GError **error)
{
    return (char *)text;
}

static void
test_child_has_plain_memory_and_no_secret(void **state)
{
    static const size_t lengths[] = {10, 4095, 4096, 20000};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        g_autoptr(Secret) secret = secret_new(lengths[i]);
        memset(secret->bytes, 'x', secret->length);
        const char *ends[] = {(char *)secret->bytes, (char *)secret->bytes + secret->length - 1};
        for (size_t j = 0; j < G_N_ELEMENTS(ends); j++) {
            g_autofree char *seen = confined_call(echo, ends[j], "it", NULL);
            assert_string_equal(seen, "");
            assert_int_equal(*ends[j], 'x');
        }
    }
    g_autofree char *seen = confined_call(echo, "plain", "it", NULL);
    assert_string_equal(seen, "plain");
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_child_has_plain_memory_and_no_secret),
    };
    return secrets_init(NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
