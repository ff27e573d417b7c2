#include "launcher/tools/podman.h"

#include "launcher/error.h"

bool
podman_compose(Policy *policy, const Launch *launch, GError **error)
{
    const ToolsBlock *block = &SETTING_LAYER(launch->settings, tools.podman)->tools;
    if (block->podman != SWITCH_ON || launch_is_bare(launch))
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_FAILED,
                "tools.podman cannot be enforced. Turn it off.");
    return false;
}
