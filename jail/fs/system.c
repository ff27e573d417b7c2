#include "jail/fs/system.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/fs/plan.h"
#include "jail/gate/address.h"

#define COPY_SIZE_MAX (64 << 10)

static const char *const program_trees[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store",
};

/* Listed one by one, since /etc also holds keys and passwords, and root could read them. */
// clang-format off
static const char *const settings[] = {
    "/etc/alternatives", "/etc/static", "/run/current-system",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates/extracted", "/etc/crypto-policies", "/etc/pki/ca-trust",
    "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
    "/etc/localtime", "/etc/timezone", "/etc/os-release", "/etc/debian_version",
    "/etc/protocols", "/etc/services", "/etc/inputrc", "/etc/bash.bashrc",
};

/* For the browsers that can run where there is nesting. Each is a mount, which takes time. */
static const char *const browsers_settings[] = {"/etc/chromium", "/etc/chromium.d", "/etc/fonts"};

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

/* A value fit for a field of /etc/passwd. */
static const char *
field(GStrv environment, const char *name, const char *otherwise)
{
    const char *value = g_environ_getenv(environment, name);
    return value != NULL && *value != '\0' && strpbrk(value, ":\n") == NULL ? value : otherwise;
}

/* The host's own would name other users, other hosts, and services that are not there. */
static void
add_names(GPtrArray *plan, GStrv environment)
{
    const char *user = field(environment, "USER", "user");
    g_autofree char *passwd = g_strdup_printf(
        "%s:x:%u:%u:%s:%s:%s\nnobody:x:65534:65534:nobody:/:/bin/false\n", user, getuid(), getgid(),
        user, field(environment, "HOME", "/"), field(environment, "SHELL", "/bin/sh"));
    g_autofree char *group = g_strdup_printf("%s:x:%u:\nnogroup:x:65534:\n", user, getgid());

    plan_add(plan, STEP_TEXT, "/etc/passwd", passwd);
    plan_add(plan, STEP_TEXT, "/etc/group", group);
    plan_add(plan, STEP_TEXT, "/etc/hosts",
             "127.0.0.1 localhost " JAIL_HOST_NAME "\n::1 localhost\n");

    plan_add(plan, STEP_TEXT, "/etc/nsswitch.conf",
             "passwd: files\ngroup: files\nhosts: files dns\n");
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
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        add_if_present(plan, settings[i]);
    for (size_t i = 0; policy->may_nest && i < G_N_ELEMENTS(browsers_settings); i++)
        add_if_present(plan, browsers_settings[i]);
    add_names(plan, policy->environment);
    plan_add(plan, STEP_TEXT, "/etc/resolv.conf",
             policy->mode == NETWORK_UNRESTRICTED ? "nameserver " ROUTER_TEXT "\n"
                                                  : "nameserver " NAME_SERVER_TEXT "\n");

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
