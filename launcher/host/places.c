#include "launcher/host/places.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REGISTRY_HASH_DIGITS 12

/* As the XDG specification says, a relative path counts as unset. */
static const char *
absolute_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value != NULL && g_path_is_absolute(value) ? value : NULL;
}

static char *
xdg_path(const char *variable, const char *home, const char *usual, const char *below)
{
    const char *base = absolute_variable(variable);
    return base != NULL ? g_build_filename(base, below, NULL)
                        : g_build_filename(home, usual, below, NULL);
}

/* Live logins go here. After su, the variable may still name the other user's. */
static bool
is_own_memory(const char *path)
{
    struct stat status;
    struct statfs filesystem;
    return path != NULL && stat(path, &status) == 0 && status.st_uid == geteuid() &&
           statfs(path, &filesystem) == 0 &&
           (filesystem.f_type == TMPFS_MAGIC || filesystem.f_type == RAMFS_MAGIC);
}

/* Each registry has its own directory, since two homes may share one runtime directory. */
static void
find_runtime(Places *places)
{
    const char *runtime_home = absolute_variable("XDG_RUNTIME_DIR");
    g_autofree char *memory = path_real("/dev/shm");
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, places->state, -1);
    hash[REGISTRY_HASH_DIGITS] = '\0';

    places->runtime_home = runtime_home != NULL ? path_real(runtime_home) : NULL;
    places->shared_memory = g_strdup_printf("%s/slop-%u", memory, geteuid());
    places->runtime = is_own_memory(places->runtime_home)
                          ? g_build_filename(places->runtime_home, "slop", hash, NULL)
                          : g_build_filename(places->shared_memory, hash, NULL);
}

static bool
find_installation(Places *places, GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (self == NULL)
        return false;
    places->bin = g_path_get_dirname(self);

    /* Beside slop in a build directory. That comes first, or the checkout above could supply them.
     */
    const char *const ways[] = {".", SLOP_LIBEXEC_FROM_BIN};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        g_free(places->libexec);
        g_free(places->broker_program);
        places->libexec = g_canonicalize_filename(ways[i], places->bin);
        places->broker_program = g_build_filename(places->libexec, "slop-broker", NULL);
        if (access(places->broker_program, X_OK) == 0)
            return true;
    }
    if (places->is_inside)
        return true; /* only nesting needs them there, and brings them */
    return fail_with(error, "%s is missing. Install slop again.", places->broker_program);
}

Places *
places_new(GError **error)
{
    const char *home = g_get_home_dir();
    if (!g_path_is_absolute(home))
        return fail_null(error, "HOME is not an absolute path. Set it to your home directory.");

    g_autofree char *state_home = xdg_path("XDG_STATE_HOME", home, ".local/state", NULL);
    g_autofree char *state = g_build_filename(state_home, "slop", NULL);
    g_autofree char *data = xdg_path("XDG_DATA_HOME", home, ".local/share", "slop");

    g_autoptr(Places) places = g_new0(Places, 1);
    places->policy_root = "";
    places->home = g_strdup(home);
    places->real_home = path_real(home);
    places->config_file = xdg_path("XDG_CONFIG_HOME", home, ".config", "slop/config.yaml");
    places->state_home = path_real(state_home);
    places->state = path_real(state);
    places->log = g_build_filename(places->state, "log.jsonl", NULL);
    places->whitelist = g_build_filename(places->state, "whitelist", NULL);
    places->masks = g_build_filename(places->state, "masks", NULL);
    places->is_inside =
        g_strcmp0(g_getenv(POLICY_LOG_VARIABLE), LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED) == 0;
    g_autofree char *real_data = path_real(data);
    places->vault_key = g_build_filename(real_data, "vault.key", NULL);
    find_runtime(places);
    if (!find_installation(places, error))
        return NULL;

    places->inspect_program = g_build_filename(places->libexec, "slop-inspect", NULL);
    places->probe_program = g_build_filename(places->libexec, "slop-probe", NULL);
    places->keyring_program = g_build_filename(places->libexec, "slop-keyring", NULL);
    places->broker =
        (BrokerPaths){places->broker_program, places->state,           places->runtime,
                      places->vault_key,      places->inspect_program, places->probe_program};
    return g_steal_pointer(&places);
}

void
places_free(Places *places)
{
    g_free(places->home);
    g_free(places->real_home);
    g_free(places->config_file);
    g_free(places->state_home);
    g_free(places->state);
    g_free(places->log);
    g_free(places->masks);
    g_free(places->whitelist);
    g_free(places->vault_key);
    g_free(places->runtime_home);
    g_free(places->shared_memory);
    g_free(places->runtime);
    g_free(places->bin);
    g_free(places->libexec);
    g_free(places->broker_program);
    g_free(places->inspect_program);
    g_free(places->probe_program);
    g_free(places->keyring_program);
    g_free(places->outer_root);
    json_decref(places->outer);
    g_free(places);
}
