/* A sealed Account in a launch: the Jail gets a placeholder and an address on its loopback, and the
 * key goes to the relay. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/request.h"

#define SEALED_PORT 61443 /* beyond those that the kernel hands out */
#define SEALED_ORIGIN "http://127.0.0.1:" G_STRINGIFY(SEALED_PORT)

bool sealed_is_on(const Launch *launch);

/* Moves the Policy's secret to its seal, and leaves a placeholder. In an inner Jail the secret is
 * the outer one's placeholder, and stays. */
bool sealed_take_key(Policy *policy, const Launch *launch, GError **error);

/* Refuses the variable @pair, NAME=VALUE, if it holds the key that @policy has sealed. */
bool sealed_check_variable(const Policy *policy, const Launch *launch, const char *pair,
                           GError **error);

/* Sets the variables that say where the relay is. */
void sealed_redirect(Policy *policy, const Launch *launch);

/* Closes every other way to the provider. Call it once the Policy has its Sandbox. */
bool sealed_deny_list(Policy *policy, const Launch *launch, GError **error);
