/* Around a sealed key's provider. Its names and ranges are denied like any others. This closes the
 * ways round that: another name in its ranges, and its present addresses, asked for by number. */
#pragma once

#include "jail/sys/conf.h"

/* Call it before any thread starts. */
void fence_init(const GString *brief);

/* Looks the provider up, if @by_number, and so may wait. */
bool fence_blocks(Address address, bool by_number);
