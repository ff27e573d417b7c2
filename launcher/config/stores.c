#include "launcher/config/stores.h"

#include <string.h>
#include <unistd.h>

#include "launcher/agents/agent.h"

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
    ".cargo/credentials",
    ".cargo/credentials.toml",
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

/* Each of these variables moves one of the above. */
static const struct {
    const char *variable;
    const char *below;
} moved[] = {
    {"SSH_AUTH_SOCK"},
    {"GNUPGHOME"},
    {"AWS_SHARED_CREDENTIALS_FILE"},
    {"AZURE_CONFIG_DIR"},
    {"KUBECONFIG"},
    {"DOCKER_CONFIG", "config.json"},
    {"NETRC"},
    {"PGPASSFILE"},
    {"PASSWORD_STORE_DIR"},
    {"CARGO_HOME", "credentials"},
    {"CARGO_HOME", "credentials.toml"},
    {"CLOUDSDK_CONFIG"},
    {"GH_CONFIG_DIR"},
    {"GLAB_CONFIG_DIR"},
    {"REGISTRY_AUTH_FILE"},
    {"XDG_DATA_HOME", "keyrings"},
    {"XDG_DATA_HOME", "kwalletd"},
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
stores_list(const Places *places, const Agent *launched)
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

    for (size_t i = 0; agents[i] != NULL; i++) {
        g_autofree char *folder = agent_own_folder(agents[i], places->real_home);
        if (agents[i]->own.file != NULL)
            add(stores, folder, agents[i]->own.file);
        /* A user's own agent of that name may have them. */
        bool is_replaced = launched != NULL && launched->is_defined &&
                           g_str_equal(launched->name, agents[i]->name);
        if (agents[i]->secret_files != NULL && !is_replaced) {
            add_all(stores, folder, agents[i]->secret_files);
            add_all(stores, places->real_home, agents[i]->secret_files);
        }
    }

    /* KUBECONFIG is a list, and /dev/null turns a store off. */
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++) {
        const char *value = g_getenv(moved[i].variable);
        g_auto(GStrv) paths = g_strsplit(value != NULL ? value : "", ":", -1);
        for (char **path = paths; *path != NULL; path++)
            if (g_path_is_absolute(*path) && !g_str_equal(*path, "/dev/null"))
                add(stores, *path, moved[i].below);
    }
    const char *bus = g_getenv("DBUS_SESSION_BUS_ADDRESS");
    g_autofree char *socket =
        bus != NULL && g_str_has_prefix(bus, "unix:path=/")
            ? g_uri_unescape_segment(strchr(bus, '/'), bus + strcspn(bus, ",;"), NULL)
            : NULL;
    if (socket != NULL)
        add(stores, socket, NULL);
    return g_strv_builder_end(stores);
}
