/* Encrypting for a vault whose key is not at hand. An X25519 key pair is derived from that key, and
 * a record for its public half is
 *
 *     "slp" | format version, 1 byte | a new key, by crypto_box_seal | a record under that key
 *
 * Whoever knows the public key can make one. The caller owns every result. */
#pragma once

#include "vault/secret.h"

/* In hexadecimal. */
char *public_key_of(const Secret *key);

/* As record_encrypt; NULL if @public_key is none. */
GBytes *public_key_encrypt(const char *public_key, const char *account, const char *agent,
                           const Secret *plain);

/* As record_decrypt; NULL if it does not open. */
Secret *public_key_decrypt(const Secret *key, const char *account, const char *agent,
                           GBytes *record);
