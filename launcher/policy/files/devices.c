#include "launcher/policy/files/files.h"

#include "jail/policy/hardware.h"
#include "launcher/host/error.h"

/* Of a folder, those that may be granted. */
static void
add_folder(Policy *policy, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (hardware_may_grant(path))
            g_ptr_array_add(policy->devices, g_steal_pointer(&path));
    }
}

static bool
add(Policy *policy, const Request *request, const char *path, const char *origin, GError **error)
{
    unsigned before = policy->devices->len;
    g_autoptr(Trace) trace = path_trace(path);
    if (hardware_may_grant(trace->real))
        g_ptr_array_add(policy->devices, g_strdup(trace->real));
    else if (g_str_has_prefix(trace->real, "/dev/"))
        add_folder(policy, trace->real);
    policy_add_links(policy, trace);
    if (policy->devices->len > before && !exposure_covers_links(request->exposure, trace))
        return true;

    g_set_error(
        error, LAUNCHER_ERROR, ERROR_FAILED,
        "cannot grant the device %s: %s. Take it out of filesystem.devices in %s.", path,
        trace->exists
            ? "a Jail gets only GPUs and the like, since a disk, a terminal or an input device would undo it"
            : "this machine has none",
        origin);
    return false;
}

bool
devices_compose(Policy *policy, const Request *request, GError **error)
{
    SETTING_EACH(request->settings, filesystem.devices, device)
        if (!add(policy, request, device.value, device.layer->origin, error))
            return false;
    return true;
}
