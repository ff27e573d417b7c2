#include "vault/record.h"

#include <sodium.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MAGIC_SIZE 3
#define HEADER_SIZE (MAGIC_SIZE + 1)
#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define OVERHEAD (HEADER_SIZE + NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES)

#define BOX_HEADER "slp\1"
#define BOX_HEADER_SIZE (sizeof BOX_HEADER - 1)
#define BOX_SIZE (crypto_box_SEALBYTES + VAULT_KEY_SIZE)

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

    if (size < OVERHEAD || memcmp(bytes, header, MAGIC_SIZE) != 0)
        return fail_null(
            error,
            "the vault's record for Account %s is damaged. Restore the registry from a "
            "backup, or remove the Account and add it again.",
            account);
    if (bytes[MAGIC_SIZE] != FORMAT_VERSION)
        return fail_null(error,
                         "the vault's record for Account %s has format %d, which this slop cannot "
                         "read. Upgrade slop.",
                         account, bytes[MAGIC_SIZE]);

    g_autoptr(GByteArray) bound = associated_data(account, agent);
    g_autoptr(Secret) plain = secret_new(size - OVERHEAD);
    const guint8 *nonce = bytes + HEADER_SIZE;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(plain->bytes, NULL, NULL, nonce + NONCE_SIZE,
                                                   size - HEADER_SIZE - NONCE_SIZE, bound->data,
                                                   bound->len, nonce, key->bytes) != 0)
        return fail_null(
            error,
            "the vault's record for Account %s was changed, or belongs to another Account "
            "or key. Restore the registry from a backup, or remove the Account and add it "
            "again.",
            account);
    return g_steal_pointer(&plain);
}

/* Returns the secret half. */
static Secret *
derive_pair(const Secret *key, unsigned char public_half[crypto_box_PUBLICKEYBYTES])
{
    static const unsigned char purpose[] = "slop vault key pair";
    g_autoptr(Secret) seed = secret_new(crypto_box_SEEDBYTES);
    Secret *secret_half = secret_new(crypto_box_SECRETKEYBYTES);
    crypto_generichash(seed->bytes, seed->length, purpose, sizeof purpose - 1, key->bytes,
                       key->length);
    crypto_box_seed_keypair(public_half, secret_half->bytes, seed->bytes);
    return secret_half;
}

char *
public_key_of(const Secret *key)
{
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    char hex[2 * sizeof public_half + 1];
    secret_free(derive_pair(key, public_half));
    return g_strdup(sodium_bin2hex(hex, sizeof hex, public_half, sizeof public_half));
}

GBytes *
public_key_encrypt(const char *public_key, const char *account, const char *agent,
                   const Secret *plain)
{
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    unsigned char start[BOX_HEADER_SIZE + BOX_SIZE] = BOX_HEADER;
    size_t length = 0;
    g_autoptr(Secret) key = vault_key_new();
    if (sodium_hex2bin(public_half, sizeof public_half, public_key, strlen(public_key), NULL,
                       &length, NULL) != 0 ||
        length != sizeof public_half ||
        crypto_box_seal(start + BOX_HEADER_SIZE, key->bytes, key->length, public_half) != 0)
        return NULL;

    GByteArray *record = g_bytes_unref_to_array(record_encrypt(key, account, agent, plain));
    return g_byte_array_free_to_bytes(g_byte_array_prepend(record, start, sizeof start));
}

Secret *
public_key_decrypt(const Secret *key, const char *account, const char *agent, GBytes *record)
{
    size_t size = 0;
    const unsigned char *bytes = g_bytes_get_data(record, &size);
    unsigned char public_half[crypto_box_PUBLICKEYBYTES];
    g_autoptr(Secret) secret_half = derive_pair(key, public_half);
    g_autoptr(Secret) own = secret_new(VAULT_KEY_SIZE);
    if (size < BOX_HEADER_SIZE + BOX_SIZE || memcmp(bytes, BOX_HEADER, BOX_HEADER_SIZE) != 0 ||
        crypto_box_seal_open(own->bytes, bytes + BOX_HEADER_SIZE, BOX_SIZE, public_half,
                             secret_half->bytes) != 0)
        return NULL;

    g_autoptr(GBytes) rest = g_bytes_new_from_bytes(record, BOX_HEADER_SIZE + BOX_SIZE,
                                                    size - BOX_HEADER_SIZE - BOX_SIZE);
    return record_decrypt(own, account, agent, rest, NULL);
}
