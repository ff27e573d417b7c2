/* The key tools.podman. */
#pragma once

#include "jail/policy.h"
#include "launcher/config/request.h"

/* Call it once the Policy has its files, its environment and its Sandbox. */
bool podman_compose(Policy *policy, const Launch *launch, GError **error);
