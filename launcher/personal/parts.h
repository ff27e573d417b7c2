/* Taking an Inventory: finding each Part of an agent's set-up, and reading its settings. */
#pragma once

#include "launcher/personal/inventory.h"

/* May use confined_call. Refuses settings that it cannot read. The caller owns the result. */
Inventory *parts_find(const Places *places, const Agent *agent, GError **error);

/* Whether the "busy" file of an earlier Inventory's @summary still has the same settings. */
bool parts_keys_hold(const Places *places, const Agent *agent, const json_t *summary);
