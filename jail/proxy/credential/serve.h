/* The credential relay's answer to one request from the Jail, which is hostile. Bodies pass in both
 * directions as they come, and are never held whole. The provider is trusted with the key, but not
 * to keep it out of its replies. */
#pragma once

#include "jail/proxy/http/relay.h"

/* Its data is a SealedKey; see request.h. */
extern const RelayService credential_service;
