#include "vault/passphrase.h"

#include <sodium.h>

#include "vault/record.h"

#define PASSES_MAX 64
#define MEMORY_MAX ((guint64)4 << 30)

char *
passphrase_new_recipe(void)
{
    unsigned char salt[crypto_pwhash_argon2id_SALTBYTES];
    randombytes_buf(salt, sizeof salt);
    g_autofree char *text = g_base64_encode(salt, sizeof salt);
    return g_strdup_printf("argon2id:%u:%u:%s", crypto_pwhash_argon2id_OPSLIMIT_MODERATE,
                           crypto_pwhash_argon2id_MEMLIMIT_MODERATE, text);
}

Secret *
passphrase_to_key(const Secret *passphrase, const char *recipe, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(recipe, ":", -1);
    guint64 passes = 0;
    guint64 memory = 0;
    size_t salt_size = 0;
    bool whole = g_strv_length(parts) == 4 && g_str_equal(parts[0], "argon2id") &&
                 g_ascii_string_to_unsigned(parts[1], 10, 1, PASSES_MAX, &passes, NULL) &&
                 g_ascii_string_to_unsigned(parts[2], 10, 1, MEMORY_MAX, &memory, NULL);
    g_autofree unsigned char *salt = whole ? g_base64_decode(parts[3], &salt_size) : NULL;
    if (salt == NULL || salt_size != crypto_pwhash_argon2id_SALTBYTES) {
        g_set_error(error, VAULT_ERROR, 0,
                    "the registry's note on the passphrase is damaged. Restore it from a backup.");
        return NULL;
    }

    g_autoptr(Secret) key = secret_new(VAULT_KEY_SIZE);
    if (crypto_pwhash_argon2id(key->bytes, key->length, (const char *)passphrase->bytes,
                               passphrase->length, salt, passes, memory,
                               crypto_pwhash_argon2id_ALG_ARGON2ID13) != 0) {
        g_set_error(error, VAULT_ERROR, 0, "a passphrase takes %u MiB of memory. Free some.",
                    (unsigned)(memory >> 20));
        return NULL;
    }
    return g_steal_pointer(&key);
}
