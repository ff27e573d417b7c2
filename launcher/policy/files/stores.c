#include "launcher/policy/files/files.h"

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
    ".cargo/credentials",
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

/* They name registries, and hold their tokens. Unlike a store, one can be mounted by its name. */
static const char *const managers_settings[] = {
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".bunfig.toml",
    ".pypirc",
    ".config/uv",
    ".config/pnpm",
    ".config/pip",
    ".pip",
    ".local/share/uv/credentials",
    ".gem/credentials",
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

/* KUBECONFIG is a list, and /dev/null turns a store off. */
static void
add_moved(GStrvBuilder *stores)
{
    for (size_t i = 0; i < G_N_ELEMENTS(moved); i++) {
        const char *value = g_getenv(moved[i].variable);
        g_auto(GStrv) paths = g_strsplit(value != NULL ? value : "", ":", -1);
        for (char **path = paths; *path != NULL; path++)
            if (g_path_is_absolute(*path) && !g_str_equal(*path, "/dev/null"))
                add(stores, *path, moved[i].below);
    }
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
    add_moved(stores);
    const char *bus = g_getenv("DBUS_SESSION_BUS_ADDRESS");
    g_autofree char *socket =
        bus != NULL && g_str_has_prefix(bus, "unix:path=/")
            ? g_uri_unescape_segment(strchr(bus, '/'), bus + strcspn(bus, ",;"), NULL)
            : NULL;
    if (socket != NULL)
        add(stores, socket, NULL);
    return g_strv_builder_end(stores);
}

/* Where the agents that @file defines keep a login without slop. */
static void
mask_own_logins(Policy *policy, const Launch *launch, const Config *file)
{
    Template values = launch_template(launch);
    g_autoptr(GList) entries = g_hash_table_get_values(file->agents);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const char *typed = ((const Config *)item->data)->as_agent.credential_file;
        g_autofree char *path = typed != NULL && !g_str_has_prefix(typed, "{state}")
                                    ? template_fill_path(&values, typed, "/", NULL)
                                    : NULL;
        if (path != NULL)
            policy_mask(policy, path);
    }
}

/* Whether the project or a mount is the real @path, or lies in it. */
static bool
is_asked_for(const Launch *launch, const char *path)
{
    for (unsigned i = 0; i < launch->mounts->len; i++)
        if (path_is_within(g_array_index(launch->mounts, Mount, i).source, path))
            return true;
    return path_is_within(launch->project->root, path);
}

void
stores_compose(Policy *policy, const Launch *launch)
{
    g_auto(GStrv) stores = stores_list(launch->places);
    for (char **store = stores; *store != NULL; store++)
        if (!path_is_within(launch->project->root, *store))
            g_ptr_array_add(policy->masked, g_strdup(*store));
    if (launch->places->outer != NULL)
        return; /* what is at the paths below is the outer Jail's own */

    mask_own_logins(policy, launch, launch->settings->user);
    mask_own_logins(policy, launch, launch->settings->project);
    for (size_t i = 0; i < G_N_ELEMENTS(managers_settings); i++) {
        g_autofree char *path =
            g_build_filename(launch->places->real_home, managers_settings[i], NULL);
        g_autofree char *real =
            home_is_writable(launch) || access(path, F_OK) == 0 ? path_real(path) : NULL;
        if (real != NULL && !is_asked_for(launch, real))
            g_ptr_array_add(policy->masked, g_steal_pointer(&real));
    }
}
