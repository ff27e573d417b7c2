#include "vault/record.h"

#include <sodium.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MAGIC_SIZE 3
#define HEADER_SIZE (MAGIC_SIZE + 1)
#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD (HEADER_SIZE + NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES)

G_STATIC_ASSERT(VAULT_KEY_SIZE == crypto_aead_xchacha20poly1305_ietf_KEYBYTES);

static const guint8 header[HEADER_SIZE] = {'s', 'l', 'v', FORMAT_VERSION};

static GByteArray *
associated_data(const char *account, const char *agent)
{
    GByteArray *data = g_byte_array_new();
    g_byte_array_append(data, header, HEADER_SIZE);
    g_byte_array_append(data, (const guint8 *)account, strlen(account) + 1);
    g_byte_array_append(data, (const guint8 *)agent, strlen(agent) + 1);
    return data;
}

GBytes *
record_encrypt(const Secret *key, const char *account, const char *agent, const Secret *plain)
{
    g_assert(key->length == VAULT_KEY_SIZE);
    g_autoptr(GByteArray) bound = associated_data(account, agent);
    guint8 *record = g_malloc(OVERHEAD + plain->length);
    guint8 *nonce = record + HEADER_SIZE;

    memcpy(record, header, HEADER_SIZE);
    randombytes_buf(nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE_SIZE, NULL, plain->bytes,
                                               plain->length, bound->data, bound->len, NULL, nonce,
                                               key->bytes);
    return g_bytes_new_take(record, OVERHEAD + plain->length);
}

Secret *
record_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record,
               GError **error)
{
    g_assert(key->length == VAULT_KEY_SIZE);
    size_t size = 0;
    const guint8 *bytes = g_bytes_get_data(record, &size);

    if (size < OVERHEAD || memcmp(bytes, header, MAGIC_SIZE) != 0) {
        g_set_error(error, VAULT_ERROR, 0,
                    "the vault's record for Account %s is damaged. Restore the registry from a "
                    "backup, or remove the Account and add it again.",
                    account);
        return NULL;
    }
    if (bytes[MAGIC_SIZE] != FORMAT_VERSION) {
        g_set_error(error, VAULT_ERROR, 0,
                    "the vault's record for Account %s has format %d, which this slop cannot "
                    "read. Upgrade slop.",
                    account, bytes[MAGIC_SIZE]);
        return NULL;
    }

    g_autoptr(GByteArray) bound = associated_data(account, agent);
    g_autoptr(Secret) plain = secret_new(size - OVERHEAD);
    const guint8 *nonce = bytes + HEADER_SIZE;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain->bytes, NULL, NULL, nonce + NONCE_SIZE,
                                                   size - HEADER_SIZE - NONCE_SIZE, bound->data,
                                                   bound->len, nonce, key->bytes) != 0) {
        g_set_error(error, VAULT_ERROR, 0,
                    "the vault's record for Account %s was changed, or belongs to another Account "
                    "or key. Restore the registry from a backup, or remove the Account and add it "
                    "again.",
                    account);
        return NULL;
    }
    return g_steal_pointer(&plain);
}
