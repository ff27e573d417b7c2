/* The keys "profiles" and "agents", whose entries are Configs of their own, and the names that
 * choose among them. */
#pragma once

#include "launcher/config/config.h"

/* Each reads into a Config. */
NodeReader layers_read_profiles, layers_read_agents, layers_read_profile, layers_read_agent;

/* The keys that a profile shares with a file. */
NodeReader layer_read_network, layer_read_filesystem, layer_read_tools, layer_read_project_env,
    layer_read_pass_env, layer_read_nesting, layer_read_supply_chain;

/* The built-in profile @name, which the caller owns; or NULL. */
Config *layers_built_in_profile(const char *name);
