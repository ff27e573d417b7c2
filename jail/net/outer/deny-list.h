/* Around a sealed key's provider. Its names and ranges are denied like any others. This closes the
 * ways round that: another name in its ranges, and its present addresses, asked for by number. */
#pragma once

#include "jail/sys/conf.h"

/* Call it before any thread starts. */
void deny_list_init(const GString *conf);

/* Looks the provider up, if @by_number, and so may wait. */
bool deny_list_blocks(Address address, bool by_number);
