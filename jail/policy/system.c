#include "jail/policy/system.h"

#include <sys/stat.h>
#include <unistd.h>

#include "jail/mounts/hardware.h"
#include "jail/policy/plan.h"

#define COPY_SIZE_MAX (64 << 10)

static const char *const program_trees[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store",
};

/* What the system's programs keep outside /usr and /etc, and have built from what is installed. */
// clang-format off
static const char *const databases[] = {
    "/run/current-system", "/run/opengl-driver", "/var/lib/dpkg", "/var/lib/rpm",
    "/var/lib/pacman/local", "/var/cache/fontconfig", "/var/cache/man", "/var/lib/alternatives",
    "/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/ghc", "/var/lib/ghostscript",
    "/var/lib/texmf", "/var/lib/aspell", "/var/lib/sgml-base/supercatalog",
    "/opt/google/chrome",
};

static const char *const devices[] = {
    "/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero",
};

static const char *const device_links[][2] = {
    {"/dev/fd", "/proc/self/fd"}, {"/dev/ptmx", "pts/ptmx"}, {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"}, {"/dev/stderr", "/proc/self/fd/2"},
};

/* Root may write these without any capability; through kernel.core_pattern it would run a program
 * on the host. bubblewrap covers /proc/sysrq-trigger, /proc/irq and /proc/bus itself. */
static const char *const root_writable[] = {
    "/proc/sys", "/proc/fs", "/proc/acpi", "/proc/asound", "/proc/scsi", "/proc/driver",
    "/proc/dynamic_debug", "/proc/latency_stats",
};
// clang-format on

bool
system_holds(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(program_trees); i++)
        if (path_is_within(path, program_trees[i]))
            return true;
    return false;
}

static void
add_if_present(GPtrArray *plan, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return;

    if (S_ISLNK(status.st_mode)) {
        g_autoptr(Trace) trace = path_trace(path);
        if (trace->exists && system_holds(trace->real)) {
            plan_add(plan, STEP_LINK, path, trace->real);
            return;
        }
    }
    if ((S_ISLNK(status.st_mode) && stat(path, &status) < 0) || !(status.st_mode & S_IROTH))
        return;
    bool small = S_ISREG(status.st_mode) && status.st_size <= COPY_SIZE_MAX;
    plan_add(plan, small ? STEP_COPY : STEP_READ, path, path);
}

void
system_add_base(GPtrArray *plan)
{
    for (size_t i = 0; i < G_N_ELEMENTS(program_trees); i++)
        add_if_present(plan, program_trees[i]);
    add_if_present(plan, "/etc/ld.so.cache");
    plan_add(plan, STEP_PROC, "/proc", NULL);
}

static void
add_devices(GPtrArray *plan)
{
    plan_add(plan, STEP_EMPTY, "/dev", NULL);
    plan_add(plan, STEP_FOLDER, "/dev/shm", NULL);
    plan_add(plan, STEP_TERMINALS, "/dev/pts", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(devices); i++)
        plan_add(plan, STEP_DEVICE, devices[i], devices[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(device_links); i++)
        plan_add(plan, STEP_LINK, device_links[i][0], device_links[i][1]);
}

void
system_add_steps(GPtrArray *plan, const Policy *policy)
{
    names_add_steps(plan, policy);
    add_devices(plan);
    plan_add(plan, STEP_EMPTY, "/tmp", NULL);
    plan_add(plan, STEP_EMPTY, "/var/tmp", NULL);
    plan_add(plan, STEP_EMPTY, "/run", NULL);

    /* The owner of /proc/sys is the machine's root, whatever a user namespace calls it. */
    struct stat status;
    if (stat("/proc/sys", &status) == 0 && status.st_uid != getuid())
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(root_writable); i++)
        if (access(root_writable[i], F_OK) == 0)
            plan_add(plan, STEP_READ, root_writable[i], root_writable[i]);
}

void
system_add_optional(GPtrArray *plan, const Policy *policy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(databases); i++)
        add_if_present(plan, databases[i]);
    plan_add(plan, STEP_LINK, "/var/run", "/run");
    hardware_add_steps(plan, policy);
}
