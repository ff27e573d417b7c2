#include "launcher/tools/supply-chain.h"

static const char *const variables[][2] = {
    {"npm_config_ignore_scripts", "true"},
    {"npm_config_min_release_age", "7"},
    {"UV_EXCLUDE_NEWER", "7 days"},
};

void
supply_chain_compose(Policy *policy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        policy_set_variable(policy, variables[i][0], variables[i][1]);
}
