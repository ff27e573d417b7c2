#include "launcher/packages/packages.h"

#include "launcher/packages/npmrc.h"
#include "launcher/packages/supply-chain.h"

void
packages_set_variables(Policy *policy, const Launch *launch)
{
    if (SETTING(launch->settings, supply_chain) != SWITCH_OFF)
        supply_chain_set_variables(policy, launch->exposure);
}

bool
packages_compose(Policy *policy, const Launch *launch, GError **error)
{
    npmrc_mask(policy);
    if (SETTING(launch->settings, supply_chain) != SWITCH_OFF)
        supply_chain_add_files(policy, launch->state->directory);
    return true;
}
