/* The input is a vault's record, and is also encrypted as a login. */
#include "vault/key.h"

#include <string.h>

#include "tests/fuzz/fuzz.h"

static Secret *
secret_of(const void *bytes, size_t size)
{
    Secret *secret = secret_new(size);
    memcpy(secret->bytes, bytes, size);
    return secret;
}

static Secret *
open_record(const Secret *key, const char *account, const void *bytes, size_t size)
{
    g_autoptr(GBytes) record = g_bytes_new_static(bytes, size);
    g_autoptr(GError) error = NULL;
    Secret *plain = record_decrypt(key, account, "claude", record, &error);
    g_assert_true((plain == NULL) == (error != NULL));
    return plain;
}

static void
check_encrypting(const Secret *key, const uint8_t *data, size_t size)
{
    g_autoptr(Secret) login = secret_of(data, size);
    size_t length = 0;
    g_autofree uint8_t *record =
        g_bytes_unref_to_data(record_encrypt(key, "acme", "claude", login), &length);
    g_autoptr(Secret) again = open_record(key, "acme", record, length);
    g_assert_true(again != NULL && secret_equal(again, login));
    g_assert_null(open_record(key, "other", record, length));

    if (size >= 3 && data[2] != 0) {
        record[(data[0] << 8 | data[1]) % length] ^= data[2];
        g_assert_null(open_record(key, "acme", record, length));
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Secret *key;
    if (key == NULL)
        key = secret_of("made-up key of thirty-two bytes.", VAULT_KEY_SIZE);

    /* One of the inputs is genuine. Nothing that is made from it may open. */
    g_autoptr(Secret) plain = open_record(key, "acme", data, size);
    if (plain != NULL) {
        g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_SHA256, data, size);
        g_assert_cmpstr(sum, ==,
                        "c71fb4e2be19a38c41e7c92cf65738bb5fdf92c563c61b88fd2e262bb144005d");
        g_assert_cmpstr((const char *)plain->bytes, ==, "made-up login");
    }
    check_encrypting(key, data, size);
    return 0;
}
