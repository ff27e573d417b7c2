#include "launcher/files/files.h"

#include <string.h>
#include <unistd.h>

static const char *const in_home[] = {
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".pgpass",
    ".vault-token",
    ".password-store",
    ".pki",
    ".mozilla",
    ".thunderbird",
    "snap/firefox",
    "snap/chromium",
    "snap/thunderbird",
    ".var/app/org.mozilla.firefox",
    ".var/app/org.chromium.Chromium",
    ".var/app/com.google.Chrome",
    ".var/app/com.brave.Browser",
    ".librewolf",
    ".cargo/credentials.toml",
    ".claude.json",
    ".local/share/keyrings",
    ".local/share/kwalletd",
    NULL,
};

static const char *const in_config[] = {
    "gcloud",
    "gh",
    "glab-cli",
    "op",
    "sops",
    "git/credentials",
    "containers/auth.json",
    "google-chrome",
    "chromium",
    "BraveSoftware",
    "microsoft-edge",
    "vivaldi",
    "opera",
    "mozilla",
    NULL,
};

static const char *const in_runtime[] = {"bus",     "systemd", "podman",     "docker.sock", "gnupg",
                                         "keyring", "gcr",     "containers", NULL};

static const char *const in_system[] = {
    "/run/dbus",    "/run/systemd",    "/run/docker.sock",
    "/run/podman",  "/run/containerd", "/run/agenix",
    "/run/secrets", "/tmp/.X11-unix",  "/nix/var/nix/daemon-socket",
    NULL,
};

static void
add(GStrvBuilder *stores, const char *folder, const char *below)
{
    g_autofree char *path = g_build_filename(folder, below, NULL);
    g_autofree char *real = path_real(path);
    g_strv_builder_add(stores, real);
}

static void
add_all(GStrvBuilder *stores, const char *folder, const char *const *list)
{
    for (; *list != NULL; list++)
        add(stores, folder, *list);
}

GStrv
stores_list(const Places *places)
{
    g_autoptr(GStrvBuilder) stores = g_strv_builder_new();
    g_autofree char *own_config = g_path_get_dirname(places->config_file);
    g_autofree char *config = g_path_get_dirname(own_config);
    g_autofree char *runtime = g_strdup_printf("/run/user/%u", getuid());
    g_autofree char *tmux = g_strdup_printf("tmux-%u", getuid());
    add_all(stores, places->real_home, in_home);
    add_all(stores, config, in_config);
    add_all(stores, places->runtime_home != NULL ? places->runtime_home : runtime, in_runtime);
    add_all(stores, "/", in_system);
    add(stores, "/tmp", tmux);

    for (const Agent *agent = agents; agent->name != NULL; agent++) {
        g_autofree char *folder = agent_own_folder(agent, places->real_home);
        add(stores, folder, agent->own.file);
    }
    const char *ssh_agent = g_getenv("SSH_AUTH_SOCK");
    if (ssh_agent != NULL && g_path_is_absolute(ssh_agent))
        add(stores, ssh_agent, NULL);
    const char *bus = g_getenv("DBUS_SESSION_BUS_ADDRESS");
    g_autofree char *socket =
        bus != NULL && g_str_has_prefix(bus, "unix:path=/")
            ? g_uri_unescape_segment(strchr(bus, '/'), bus + strcspn(bus, ",;"), NULL)
            : NULL;
    if (socket != NULL)
        add(stores, socket, NULL);
    return g_strv_builder_end(stores);
}
