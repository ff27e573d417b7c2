#include "launcher/policy/tools/tools.h"

#include <fnmatch.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* To block the first is to block the second. */
static const char *const kin[][2] = {
    {"apt", "apt-*"}, {"dnf", "dnf[0-9]*"}, {"docker", "docker-compose"},
    {"nix", "nix-*"}, {"pip", "pip[0-9]*"}, {"podman", "podman-*"},
    {"uv", "uvx"},    {"yarn", "yarnpkg"},
};

static gboolean
matches(const void *blocked, const void *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kin); i++)
        if (g_str_equal(blocked, kin[i][0]) && fnmatch(kin[i][1], name, 0) == 0)
            return true;
    return g_str_equal(blocked, name);
}

bool
tools_block(const Settings *settings, const char *name)
{
    SETTING_EACH(settings, tools.blocked, blocked)
        if (matches(blocked.value, name))
            return true;
    return false;
}

bool
tools_are_limited(const Settings *settings)
{
    return SETTING_LAYER(settings, tools.only)->tools.only != NULL;
}

static const char *
name_of(const char *entry)
{
    return strrchr(entry, '/') != NULL ? strrchr(entry, '/') + 1 : entry;
}

/* Whether the entry @listed allows all that @entry does. */
static gboolean
includes(const void *listed, const void *entry)
{
    return g_path_is_absolute(listed) ? path_is_within(entry, listed)
                                      : g_str_equal(listed, name_of(entry));
}

/* Whether it allows some program called @name. */
static gboolean
offers(const void *listed, const void *name)
{
    g_autofree char *below =
        g_path_is_absolute(listed) ? g_build_filename(listed, name, NULL) : NULL;
    return g_str_equal(name_of(listed), name) || (below != NULL && access(below, X_OK) == 0);
}

static bool
is_in_each(const Settings *settings, const char *entry, GEqualFunc fits)
{
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        GPtrArray *only = (*layer)->tools.only;
        if (only != NULL && !g_ptr_array_find_with_equal_func(only, entry, fits, NULL))
            return false;
    }
    return !tools_block(settings, name_of(entry));
}

bool
tools_permit(const Settings *settings, const char *name)
{
    return is_in_each(settings, name, offers);
}

GPtrArray *
tools_list_only(const Settings *settings)
{
    GPtrArray *entries = g_ptr_array_new();
    for (const Config *const *layer = settings->layers; *layer != NULL; layer++) {
        const GPtrArray *only = (*layer)->tools.only;
        for (unsigned i = 0; only != NULL && i < only->len; i++)
            if (is_in_each(settings, only->pdata[i], includes) &&
                !g_ptr_array_find_with_equal_func(entries, only->pdata[i], g_str_equal, NULL))
                g_ptr_array_add(entries, only->pdata[i]);
    }
    return entries;
}

GPtrArray *
tools_list_folders(const Toolchain *toolchain)
{
    g_autofree char *search = g_strconcat(
        g_environ_getenv(toolchain->policy->environment, "PATH"),
        ":/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin:/usr/games", NULL);
    g_auto(GStrv) entries = g_strsplit(search, ":", -1);
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    for (char **entry = entries; *entry != NULL; entry++) {
        g_autoptr(Trace) trace = g_path_is_absolute(*entry) ? path_trace(*entry) : NULL;
        if (trace != NULL && g_file_test(trace->real, G_FILE_TEST_IS_DIR) &&
            !g_str_equal(trace->real, POLICY_BIN_PATH) &&
            !exposure_covers(toolchain->exposure, trace->real) &&
            !g_ptr_array_find_with_equal_func(folders, trace->real, g_str_equal, NULL))
            g_ptr_array_add(folders, g_steal_pointer(&trace->real));
    }
    return folders;
}

static bool
check_limit(const Policy *policy, const Settings *settings, GError **error)
{
    const char *origin = SETTING_LAYER(settings, tools.only)->origin;
    const char *flaw =
        policy->may_nest
            ? "nesting, since Landlock would stop any inner Jail from being made. Limit the tools of the inner launch instead"
        : settings_files_mode(settings, NULL) == FILES_PERMISSIVE
            ? "the file mode permissive, under which the agent can rewrite your tools. Keep one"
        : syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) <
                LANDLOCK_VERSION_NEEDED
            ? "this kernel: it needs Linux 5.19, with Landlock on. See: slop doctor"
            : NULL;
    return flaw == NULL ||
           fail_with(error, "tools.only (%s) cannot be enforced with %s.", origin, flaw);
}

bool
tools_compose(const Toolchain *toolchain, const Request *request, const char *const *needed,
              GError **error)
{
    const Settings *settings = request->settings;
    if (request->is_login)
        return true;
    if (tools_are_limited(settings)) {
        if (!check_limit(toolchain->policy, settings, error))
            return false;
        only_compose(toolchain, settings, needed);
    }
    blocked_compose(toolchain, settings);
    words_compose(toolchain->policy, settings);
    return true;
}
