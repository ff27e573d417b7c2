#include "launcher/policy/files/files.h"

#include <fnmatch.h>
#include <sys/stat.h>

/* Devices that compute, record or play, and so open no way to the machine's memory, disks, screen,
 * keyboard or network. Not /dev/dri/card*, which shows the screen. */
// clang-format off
static const char *const harmless[] = {
    "/dev/dri/renderD*", "/dev/nvidia*", "/dev/nvidia-caps/*", "/dev/kfd", "/dev/dxg", "/dev/mali*",
    "/dev/accel*", "/dev/accel/*", "/dev/apex_*", "/dev/dma_heap/*", "/dev/udmabuf", "/dev/kvm",
    "/dev/video*", "/dev/media*", "/dev/snd/*", "/dev/gpiochip*", "/dev/fuse", "/dev/net/tun",
    "/dev/hwrng", "/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero",
};
// clang-format on

static bool
is_harmless(const char *path)
{
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        if (fnmatch(harmless[i], path, FNM_PATHNAME) == 0)
            return lstat(path, &status) == 0 && S_ISCHR(status.st_mode);
    return false;
}

/* Of a folder, those that may be granted. */
static void
add_folder(Policy *policy, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_harmless(path))
            g_ptr_array_add(policy->devices, g_steal_pointer(&path));
    }
}

static bool
add(Policy *policy, const Request *request, const char *path, const char *origin, GError **error)
{
    unsigned before = policy->devices->len;
    g_autoptr(Trace) trace = path_trace(path);
    if (is_harmless(trace->real))
        g_ptr_array_add(policy->devices, g_strdup(trace->real));
    else if (g_str_has_prefix(trace->real, "/dev/"))
        add_folder(policy, trace->real);
    policy_add_links(policy, trace);
    if (policy->devices->len > before && !exposure_covers_links(request->exposure, trace))
        return true;

    return fail_with(
        error, "cannot grant the device %s: %s. Take it out of filesystem.devices in %s.", path,
        trace->exists
            ? "a Jail gets only GPUs and the like, since a disk, a terminal or an input device would undo it"
            : "this machine has none",
        origin);
}

bool
devices_compose(Policy *policy, const Request *request, GError **error)
{
    SETTING_EACH(request->settings, filesystem.devices, device)
        if (!add(policy, request, device.value, device.layer->origin, error))
            return false;
    return true;
}
