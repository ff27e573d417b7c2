/* The credential relay's answer to one request from the Jail, which is hostile. Its head is checked
 * and written anew, with no credential but the key. Bodies pass in both directions as they come,
 * and are never held whole. The provider is trusted with the key, but not to keep it out of its
 * replies. */
#pragma once

#include "jail/proxy/credential/provider.h"
#include "jail/proxy/http/relay.h"

/* Whether a well-formed @request gets the key. If not, sets its refusal. */
bool credential_check(const SealedKey *sealed, HttpMessage *request);

/* Its data is a SealedKey. */
extern const RelayService credential_service;
