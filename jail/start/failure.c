#include "jail/start/failure.h"

#include <glib.h>

#define APPARMOR_SETTING "kernel.apparmor_restrict_unprivileged_userns"
#define DENIED "ermission|permitted"
#define NONE_ALLOWED(kind, title)                                                                  \
    {                                                                                              \
        "", "user.max_" kind "_namespaces", "0", title " namespaces are turned off.", "16384"      \
    }

/* The first that fits is the one. */
static const StartFailure start_failures[] = {
    {"Unknown option", .words =
                           "This bubblewrap is too old: slop needs " START_FAILURE_BUBBLEWRAP_NEEDED
                           " or later. Upgrade it, or name a newer one with bwrapPath."},
    NONE_ALLOWED("user", "User"),
    NONE_ALLOWED("mnt", "Mount"),
    NONE_ALLOWED("pid", "Process"),
    NONE_ALLOWED("net", "Network"),
    NONE_ALLOWED("ipc", "IPC"),
    NONE_ALLOWED("uts", "UTS"),
    NONE_ALLOWED("cgroup", "Control group"),
    {DENIED, "kernel.unprivileged_userns_clone", "0", "User namespaces are turned off.", "1"},
    {"mount proc",
     .words = "A Jail needs its own /proc, which a container with masked paths forbids. Start it "
              "with --security-opt systempaths=unconfined (Docker) or --security-opt unmask=ALL "
              "(Podman)."},
    {DENIED, APPARMOR_SETTING, "1", "AppArmor restricts user namespaces.", .needs_profile = true},
    {"ENOSPC|user ns: No space",
     .words = "No more user namespaces are allowed here. Raise the user.max_*_namespaces "
              "limits with sysctl, or launch from outside any other sandbox."},
    {"in the Jail: No space",
     .words = "Each mount takes up a mount namespace while a Jail starts. Raise "
              "user.max_mnt_namespaces with sysctl."},
    {"new namespace",
     .words = "User namespaces are not allowed here. Launch from outside any chroot or other "
              "sandbox; start a container with --security-opt seccomp=unconfined."},
};

static bool
setting_is(const char *name, const char *value)
{
    g_autofree char *path = g_strdelimit(g_strconcat("/proc/sys/", name, NULL), ".", '/');
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && g_str_equal(g_strchomp(text), value);
}

const StartFailure *
start_failure_find(const char *diagnostics)
{
    for (size_t i = 0; i < G_N_ELEMENTS(start_failures); i++)
        if (g_regex_match_simple(start_failures[i].complaint, diagnostics, G_REGEX_RAW, 0) &&
            (start_failures[i].setting == NULL ||
             setting_is(start_failures[i].setting, start_failures[i].value)))
            return &start_failures[i];
    return NULL;
}

bool
start_failure_apparmor_restricts(void)
{
    return setting_is(APPARMOR_SETTING, "1");
}

char *
start_failure_advise(const char *bubblewrap, const char *diagnostics)
{
    const StartFailure *failure = start_failure_find(diagnostics);
    if (failure == NULL)
        return NULL;
    if (failure->better != NULL)
        return g_strdup_printf(
            "%s Run `sudo sysctl -w %s=%s`, or to make it last: slop doctor --fix", failure->words,
            failure->setting, failure->better);
    if (failure->needs_profile)
        return g_strdup_printf("%s To allow them to %s, run: slop doctor --fix", failure->words,
                               bubblewrap);
    return g_strdup(failure->words);
}
