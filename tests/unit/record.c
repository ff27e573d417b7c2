#include "vault/key.h"

#include <sodium.h>
#include <string.h>

#include "tests/unit/unit.h"

static Secret *
secret_of(const char *text)
{
    Secret *secret = secret_new(strlen(text));
    memcpy(secret->bytes, text, secret->length);
    return secret;
}

static const char key_text[] = "made-up key of thirty-two bytes.";

static GBytes *
encrypted(void)
{
    g_autoptr(Secret) key = secret_of(key_text);
    g_autoptr(Secret) plain = secret_of("made-up login");
    return record_encrypt(key, "acme", "claude", plain);
}

static bool
opens(const char *with_key, const char *account, const char *agent, GBytes *record)
{
    g_autoptr(Secret) key = secret_of(with_key);
    g_autoptr(GError) error = NULL;
    g_autoptr(Secret) plain = record_decrypt(key, account, agent, record, &error);
    assert_true((plain == NULL) == (error != NULL));
    if (plain != NULL)
        assert_string_equal((const char *)plain->bytes, "made-up login");
    return plain != NULL;
}

static void
test_record_opens_only_for_its_account_agent_and_key(void **state)
{
    g_autoptr(GBytes) record = encrypted();
    assert_true(opens(key_text, "acme", "claude", record));
    assert_false(opens(key_text, "other", "claude", record));
    assert_false(opens(key_text, "acme", "other", record));
    assert_false(opens(key_text, "acmec", "laude", record));
    assert_false(opens("another key of thirty-two bytes.", "acme", "claude", record));
}

static void
test_record_with_any_bit_changed_or_any_end_cut_is_refused(void **state)
{
    g_autoptr(GBytes) record = encrypted();
    size_t size = g_bytes_get_size(record);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        guint8 *bytes = g_memdup2(g_bytes_get_data(record, NULL), size);
        bytes[bit / 8] ^= 1U << bit % 8;
        g_autoptr(GBytes) changed = g_bytes_new_take(bytes, size);
        g_autoptr(GBytes) cut = g_bytes_new_from_bytes(record, 0, bit / 8);
        assert_false(opens(key_text, "acme", "claude", changed));
        assert_false(opens(key_text, "acme", "claude", cut));
    }
}

static void
test_encrypting_twice_gives_different_records(void **state)
{
    g_autoptr(GBytes) first = encrypted();
    g_autoptr(GBytes) second = encrypted();
    assert_false(g_bytes_equal(first, second));
}

/* Built from the description in key.h, so that the format cannot change unnoticed. */
static void
test_record_of_format_1_opens(void **state)
{
    static const unsigned char bound[] = "slv\001acme\0claude";
    unsigned char bytes[4 + 24 + 13 + 16] = "slv\001a nonce of 24 bytes.....";
    crypto_aead_xchacha20poly1305_ietf_encrypt(bytes + 28, NULL, (const guint8 *)"made-up login",
                                               13, bound, sizeof bound, NULL, bytes + 4,
                                               (const guint8 *)key_text);
    g_autoptr(GBytes) record = g_bytes_new(bytes, sizeof bytes);
    assert_true(opens(key_text, "acme", "claude", record));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_record_opens_only_for_its_account_agent_and_key),
        cmocka_unit_test(test_record_with_any_bit_changed_or_any_end_cut_is_refused),
        cmocka_unit_test(test_encrypting_twice_gives_different_records),
        cmocka_unit_test(test_record_of_format_1_opens),
    };
    return secrets_init(NULL) ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
