#include "launcher/policy/files/installed.h"

#include <string.h>
#include <unistd.h>

#include "launcher/host/outside.h"

#define TERMINFO_INSIDE "/.slop/terminfo"
#define ENTRY_SIZE_MAX (64 << 10)

/* In the order of ncurses, and then where terminals and Nix install their own. A place is below the
 * paths that a variable lists, or is the system's. */
static const struct {
    const char *variable;
    const char *below;
} terminfo_places[] = {
    {"TERMINFO", ""},
    {"HOME", ".terminfo"},
    {"TERMINFO_DIRS", ""},
    {NULL, "/etc/terminfo"},
    {NULL, "/lib/terminfo"},
    {NULL, "/usr/share/terminfo"},
    {"KITTY_INSTALLATION_DIR", "terminfo"},
    {"GHOSTTY_RESOURCES_DIR", "../terminfo"},
    {"HOME", ".local/kitty.app/share/terminfo"},
    {"HOME", ".local/share/terminfo"},
    {"HOME", ".nix-profile/share/terminfo"},
};

/* So that a variable mounts nothing else. */
static bool
is_entry(const char *real)
{
    g_autoptr(GString) bytes = host_read(real, ENTRY_SIZE_MAX);
    return bytes != NULL && etc_rules_is_terminfo(bytes);
}

/* The real path of @entry in a folder that @variable lists, or NULL. The caller owns it. */
static char *
find_entry(Exposure *exposure, const char *variable, const char *below, const char *entry)
{
    g_auto(GStrv) folders =
        g_strsplit(g_getenv(variable) != NULL ? g_getenv(variable) : "", ":", -1);
    for (char **folder = folders; *folder != NULL; folder++) {
        g_autofree char *path = g_build_filename(*folder, below, entry, NULL);
        g_autofree char *real = g_path_is_absolute(*folder) && access(path, R_OK) == 0 &&
                                        !outside_is_tainted(exposure, path)
                                    ? path_real(path)
                                    : NULL;
        if (real != NULL && is_entry(real))
            return g_steal_pointer(&real);
    }
    return NULL;
}

static void
bring_terminal(const Toolchain *toolchain)
{
    Policy *policy = toolchain->policy;
    const char *name = g_environ_getenv(policy->environment, "TERM"), *given = g_getenv("TERMINFO");
    if (name == NULL || !g_ascii_isalnum(*name) || strchr(name, '/') != NULL ||
        g_environ_getenv(policy->environment, "TERMINFO") != NULL)
        return;
    /* kitty can put the entry itself there. */
    if (given != NULL && (g_str_has_prefix(given, "b64:") || g_str_has_prefix(given, "hex:"))) {
        policy_set_variable(policy, "TERMINFO", given);
        return;
    }

    g_autofree char *entry = g_strdup_printf("%c/%s", *name, name);
    g_autofree char *real = NULL;
    for (size_t i = 0; real == NULL && i < G_N_ELEMENTS(terminfo_places); i++) {
        const char *variable = terminfo_places[i].variable, *below = terminfo_places[i].below;
        g_autofree char *systems = g_build_filename(below, entry, NULL);
        if (variable != NULL)
            real = find_entry(toolchain->exposure, variable, below, entry);
        else if (access(systems, R_OK) == 0)
            return;
    }
    if (real == NULL)
        return;
    g_autofree char *inside = g_build_filename(TERMINFO_INSIDE, entry, NULL);
    policy_grant(policy, GRANT_READ, real, inside);
    policy_set_variable(policy, "TERMINFO", TERMINFO_INSIDE);
}

/* Inside, the XDG folders are at their usual places. */
static void
bring(const Toolchain *toolchain, const char *variable, const char *usual, const char *name)
{
    const char *base = variable != NULL ? g_getenv(variable) : NULL;
    g_autofree char *inside = g_build_filename(toolchain->policy->home, usual, name, NULL);
    g_autofree char *path = base != NULL && g_path_is_absolute(base)
                                ? g_build_filename(base, name, NULL)
                                : g_strdup(inside);
    if (toolchain_grant(toolchain, path) && !g_str_equal(path, inside))
        link_list_add(toolchain->policy->links, inside, path);
}

void
looks_compose(const Toolchain *toolchain)
{
    bring_terminal(toolchain);
    bring(toolchain, NULL, "", ".terminfo");
    bring(toolchain, NULL, "", ".fonts");
    bring(toolchain, NULL, "", ".fonts.conf");
    bring(toolchain, "XDG_DATA_HOME", ".local/share", "fonts");
    bring(toolchain, "XDG_CONFIG_HOME", ".config", "fontconfig");
}
