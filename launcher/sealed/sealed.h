/* A sealed Account in a launch: the Jail gets a placeholder and an address on its loopback, and the
 * key goes to the relay. */
#pragma once

#include "jail/policy.h"
#include "launcher/launch.h"

#define SEALED_PORT 61443 /* beyond those that the kernel hands out */
#define SEALED_ORIGIN "http://127.0.0.1:" G_STRINGIFY(SEALED_PORT)

bool sealed_is_on(const Launch *launch);

/* Moves the Policy's secret to its seal, and leaves a placeholder. In an inner Jail the secret is
 * the outer one's placeholder, and stays. */
bool sealed_take_key(Policy *policy, const Launch *launch, GError **error);

/* Tells the agent where the relay is. Call it after the Endpoints are offered. */
bool sealed_redirect(Policy *policy, const Launch *launch, bool is_agent, GError **error);

/* Closes every other way to the provider. Call it once the Policy has its Sandbox. */
bool sealed_fence(Policy *policy, const Launch *launch, GError **error);

/* What the provider's clients call the base URL, on the relay. The caller owns it. */
char *sealed_base_url(const Provider *provider);

/* Agents that need more than a variable. */
Redirector redirect_claude, redirect_opencode, redirect_pi;
