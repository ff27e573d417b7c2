#include "launcher/cli/doctor/distribution.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define NIXOS_REBUILD "to your NixOS configuration, and run: sudo nixos-rebuild switch"

/* Commands get the package's name as one more word. In advice, {name} and {value} are filled in. */
struct Distribution {
    const char *const *ids;
    const char *refresh; /* comes before either of the next two; or NULL */
    const char *install;
    const char *upgrade;

    /* Where there is no command. */
    const char *install_advice;
    const char *upgrade_advice;
    const char *setting_advice;
};

static const Distribution distributions[] = {
    {LIST("debian", "ubuntu"), "apt-get update", "apt-get install -y", "apt-get install -y"},
    {LIST("fedora", "rhel", "centos"), NULL, "dnf install -y", "dnf upgrade -y"},
    {LIST("suse", "opensuse"), NULL, "zypper --non-interactive install",
     "zypper --non-interactive update"},
    {LIST("alpine"), "apk update", "apk add", "apk add --upgrade"},
    /* Arch upgrades everything or nothing, and that is for the user to watch. */
    {LIST("arch"), .install = "pacman -S --needed --noconfirm",
     .upgrade_advice = "Upgrade {name} with the rest of the system: sudo pacman -Syu"},
    {LIST("nixos"),
     .install_advice = "Add `environment.systemPackages = [ pkgs.{name} ];` " NIXOS_REBUILD,
     .upgrade_advice = "Update nixpkgs for a newer {name}: sudo nixos-rebuild switch --upgrade",
     .setting_advice = "Add `boot.kernel.sysctl.\"{name}\" = {value};` " NIXOS_REBUILD},
};

static const Distribution unknown = {
    .install_advice = "Install your distribution's package of {name}.",
    .upgrade_advice = "Upgrade your distribution's package of {name}.",
    .setting_advice = "As root, run `sysctl -w {name}={value}`, and have that set at every boot.",
};

/* Its own name first, and then the closest. */
const Distribution *
distribution_find(void)
{
    g_autofree char *id = g_get_os_info(G_OS_INFO_KEY_ID);
    g_autofree char *like = g_get_os_info("ID_LIKE");
    g_autofree char *both = g_strjoin(" ", id != NULL ? id : "", like, NULL);
    g_auto(GStrv) names = g_strsplit(both, " ", -1);

    for (char **name = names; *name != NULL; name++)
        for (size_t i = 0; i < G_N_ELEMENTS(distributions); i++)
            if (g_strv_contains(distributions[i].ids, *name))
                return &distributions[i];
    return &unknown;
}

static Remedy *
advise(const char *advice, const char *name, const char *value)
{
    g_autoptr(GString) text = g_string_new(advice);
    g_string_replace(text, "{name}", name, 0);
    g_string_replace(text, "{value}", value, 0);
    return remedy_new(text->str);
}

static Remedy *
fetch(const Distribution *distribution, const char *command, const char *package)
{
    Remedy *remedy = remedy_new(NULL);
    if (distribution->refresh != NULL)
        remedy_add_command(remedy, "%s", distribution->refresh);
    remedy_add_command(remedy, "%s %s", command, package);
    return remedy;
}

Remedy *
distribution_install(const Distribution *distribution, const char *package)
{
    return distribution->install != NULL ? fetch(distribution, distribution->install, package)
                                         : advise(distribution->install_advice, package, "");
}

Remedy *
distribution_upgrade(const Distribution *distribution, const char *package)
{
    return distribution->upgrade != NULL ? fetch(distribution, distribution->upgrade, package)
                                         : advise(distribution->upgrade_advice, package, "");
}

Remedy *
distribution_set(const Distribution *distribution, const char *setting, const char *value)
{
    if (distribution->setting_advice != NULL)
        return advise(distribution->setting_advice, setting, value);

    /* The file's name sorts after the one that turned the setting off. */
    g_autofree char *path = g_strdup_printf("/etc/sysctl.d/zz-slop-%s.conf", setting);
    g_autofree char *line = g_strconcat(setting, "=", value, NULL);
    Remedy *remedy = remedy_new(NULL);
    remedy_add_command(remedy, "sysctl -w %s", line);
    remedy_add_file(remedy, path, line);
    return remedy;
}
