#include "vault/public-key.h"

#include <sodium.h>
#include <string.h>

#include "vault/key-file.h"
#include "vault/record.h"

#define HEADER "slp\1"
#define HEADER_SIZE (sizeof HEADER - 1)
#define BOX_SIZE (crypto_box_SEALBYTES + VAULT_KEY_SIZE)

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
    unsigned char start[HEADER_SIZE + BOX_SIZE] = HEADER;
    size_t length = 0;
    g_autoptr(Secret) key = vault_key_new();
    if (sodium_hex2bin(public_half, sizeof public_half, public_key, strlen(public_key), NULL,
                       &length, NULL) != 0 ||
        length != sizeof public_half ||
        crypto_box_seal(start + HEADER_SIZE, key->bytes, key->length, public_half) != 0)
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
    if (size < HEADER_SIZE + BOX_SIZE || memcmp(bytes, HEADER, HEADER_SIZE) != 0 ||
        crypto_box_seal_open(own->bytes, bytes + HEADER_SIZE, BOX_SIZE, public_half,
                             secret_half->bytes) != 0)
        return NULL;

    g_autoptr(GBytes) rest =
        g_bytes_new_from_bytes(record, HEADER_SIZE + BOX_SIZE, size - HEADER_SIZE - BOX_SIZE);
    return record_decrypt(own, account, agent, rest, NULL);
}
