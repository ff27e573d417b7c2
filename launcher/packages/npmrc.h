/* npm's machine-wide settings, which may hold a registry's token. The user's ~/.npmrc and /etc are
 * in no Jail, but PREFIX/etc/npmrc comes along with /usr, or with an installation of node. */
#pragma once

#include "jail/policy.h"

/* Masks those that @policy would show. Call it once the toolchains are granted. */
void npmrc_mask(Policy *policy);
