#include "jail/policy/hardware.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "jail/policy/steps.h"

#define CGROUPS "/sys/fs/cgroup"

/* Not /dev/dri/card*, which shows the screen. */
// clang-format off
static const char *const harmless[] = {
    "/dev/dri/renderD*", "/dev/nvidia*", "/dev/nvidia-caps/*", "/dev/kfd", "/dev/dxg", "/dev/mali*",
    "/dev/accel*", "/dev/accel/*", "/dev/apex_*", "/dev/dma_heap/*", "/dev/udmabuf", "/dev/kvm",
    "/dev/video*", "/dev/media*", "/dev/snd/*", "/dev/gpiochip*", "/dev/fuse", "/dev/net/tun",
    "/dev/hwrng", "/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero",
};
// clang-format on

bool
hardware_may_grant(const char *path)
{
    struct stat status;
    for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
        if (fnmatch(harmless[i], path, FNM_PATHNAME) == 0)
            return lstat(path, &status) == 0 && S_ISCHR(status.st_mode);
    return false;
}

/* Adds what @path leads to in /sys, with the links on the way. Returns its last name, or NULL. */
static char *
add_from_sys(GPtrArray *plan, const char *path)
{
    g_autoptr(Trace) trace = path_trace(path);
    if (!trace->exists || !g_str_has_prefix(trace->real, "/sys/"))
        return NULL;
    for (unsigned i = 0; i < trace->links->len; i++) {
        const Link *link = trace->links->pdata[i];
        steps_add(plan, STEP_LINK, link->path, link->text);
    }
    steps_add(plan, STEP_READ, trace->real, trace->real);
    return g_path_get_basename(trace->real);
}

/* Also under the name by which its class or its bus lists it. */
static void
add_listed(GPtrArray *plan, const char *folder)
{
    g_autofree char *name = add_from_sys(plan, folder);
    if (name == NULL)
        return;
    g_autofree char *link = g_build_filename(folder, "subsystem", NULL);
    g_autofree char *subsystem = path_real(link);
    g_autofree char *listed = g_build_filename(
        subsystem, path_is_within(subsystem, "/sys/bus") ? "devices" : "", name, NULL);
    g_free(add_from_sys(plan, listed));
}

static void
add_device(GPtrArray *plan, const char *path)
{
    struct stat status;
    steps_add(plan, STEP_DEVICE, path, path)->pinned = true;
    if (stat(path, &status) < 0)
        return;

    g_autofree char *node =
        g_strdup_printf("/sys/dev/char/%u:%u", major(status.st_rdev), minor(status.st_rdev));
    g_autofree char *card = g_build_filename(node, "device", NULL);
    g_autofree char *driver = g_build_filename(card, "driver", "module", NULL);
    add_listed(plan, node);
    add_listed(plan, card);
    g_free(add_from_sys(plan, driver));

    /* NVIDIA's nodes are not in /sys, and its libraries look whether these are loaded. */
    if (g_str_has_prefix(path, "/dev/nvidia")) {
        g_free(add_from_sys(plan, "/sys/module/nvidia"));
        g_free(add_from_sys(plan, "/sys/module/nvidia_uvm"));
    }
}

static bool
sets_limit(const char *cgroup, const char *name)
{
    g_autofree char *path = g_build_filename(cgroup, name, NULL);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(*text);
}

/* Java, Go and Node size themselves by these. In the Jail's namespace, its cgroup is the root. */
static void
add_limits(GPtrArray *plan)
{
    g_autofree char *own = NULL;
    if (access(CGROUPS "/cgroup.controllers", F_OK) < 0 ||
        !g_file_get_contents("/proc/self/cgroup", &own, NULL, NULL) || strstr(own, "0::/") == NULL)
        return;
    g_autofree char *cgroup =
        g_canonicalize_filename(g_strchomp(strstr(own, "0::/") + strlen("0::/")), CGROUPS);
    if (path_is_within(cgroup, CGROUPS) &&
        (sets_limit(cgroup, "cpu.max") || sets_limit(cgroup, "memory.max")))
        steps_add(plan, STEP_READ, CGROUPS, cgroup);
}

void
hardware_add_steps(GPtrArray *plan, const Policy *policy)
{
    g_free(add_from_sys(plan, "/sys/devices/system"));
    add_limits(plan);
    for (unsigned i = 0; i < policy->devices->len; i++)
        add_device(plan, policy->devices->pdata[i]);
}
