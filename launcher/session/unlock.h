/* Getting the vault's key to the broker: from the keyring or a passphrase, or by choosing its
 * source the first time. The launcher does this, so that a keyring that hangs holds up nobody else.
 */
#pragma once

#include "broker/client.h"
#include "launcher/host/places.h"

typedef enum {
    UNLOCK_SILENTLY,
    UNLOCK_ASKING, /* for a passphrase, if there is a terminal */
    UNLOCK_TOLD,   /* the user asked: a passphrase may be piped in, and the keyring may prompt */
} UnlockManner;

/* Does nothing if the vault is open. */
bool unlock_vault(const Places *places, UnlockManner manner, GError **error);

/* As broker_ask, but unlocks the vault if the request needs that. */
Message *unlock_and_ask(const Places *places, const Message *request, UnlockManner manner,
                        GError **error);

/* The same for a request that is only a @body, which it takes. */
Message *unlock_and_ask_json(const Places *places, json_t *body, UnlockManner manner,
                             GError **error);

/* Gives the vault a new key, from @source; or from the present source if that is NULL. */
bool unlock_rekey(const Places *places, const char *source, GError **error);
