/* tools.only: the programs that may run, with all that they cannot run without. */
#include "launcher/policy/tools/tools.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* From its own folder, where a program keeps others that are part of it. */
static const char *const parts[][2] = {
    {"git", "../lib/git-core"},
    {"git", "../libexec/git-core"},
};

static bool
is_allowed(const Policy *policy, const char *real)
{
    return g_ptr_array_find_with_equal_func(policy->programs.allowed, real, g_str_equal, NULL);
}

/* An npm package's program starts others from that package, or from its maker's. */
static char *
package_of(const char *real)
{
    const char *modules = strstr(real, "/node_modules/");
    const char *end = modules != NULL ? strchr(modules + strlen("/node_modules/"), '/') : NULL;
    return end != NULL ? g_strndup(real, (size_t)(end - real)) : NULL;
}

static void
allow(const Toolchain *toolchain, const char *path)
{
    Programs *programs = &toolchain->policy->programs;
    g_autoptr(Trace) trace = path_trace(path);
    if (!trace->exists || exposure_taints(toolchain->exposure, trace))
        return;
    for (unsigned i = 0; i < trace->links->len; i++)
        link_list_add(programs->links, ((const Link *)trace->links->pdata[i])->path,
                      ((const Link *)trace->links->pdata[i])->text);
    if (is_allowed(toolchain->policy, trace->real))
        return;
    g_ptr_array_add(programs->allowed, g_strdup(trace->real));

    g_autofree char *package = package_of(trace->real);
    if (package != NULL)
        allow(toolchain, package);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        g_autofree char *part = g_str_equal(strrchr(trace->real, '/') + 1, parts[i][0])
                                    ? g_strconcat(trace->real, "/../", parts[i][1], NULL)
                                    : NULL;
        g_autofree char *plain = part != NULL ? g_canonicalize_filename(part, NULL) : NULL;
        if (plain != NULL)
            allow(toolchain, plain);
    }
    g_auto(GStrv) interpreters = toolchain_find_interpreters(toolchain->exposure, trace->real);
    for (char **interpreter = interpreters; *interpreter != NULL; interpreter++)
        allow(toolchain, *interpreter);
}

/* A version manager's shim would need the manager, and all that it runs. */
static void
allow_in(const Toolchain *toolchain, const char *folder, const GPtrArray *names)
{
    g_autofd int fd = g_str_has_suffix(folder, "/shims") ? -1 : open(folder, O_PATH | O_CLOEXEC);
    for (unsigned i = 0; fd >= 0 && i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = name[0] != '/' && faccessat(fd, name, X_OK, AT_EACCESS) == 0
                                    ? g_build_filename(folder, name, NULL)
                                    : NULL;
        if (path != NULL)
            allow(toolchain, path);
    }
}

/* git, system() and most agents run /bin/sh. bash can be that, and is nothing more for it. */
static void
provide_shell(const Toolchain *toolchain, const Settings *settings)
{
    if (tools_permit(settings, "sh"))
        return;
    g_autofree char *bash =
        tools_permit(settings, "bash")
            ? toolchain_find(toolchain->exposure, "bash", toolchain_search_path())
            : NULL;
    g_autofree char *folder = path_real("/bin");
    g_autofree char *sh = g_build_filename(folder, "sh", NULL);
    if (bash != NULL)
        link_list_add(toolchain->policy->programs.links, sh, bash);
    else if (tools_permit(settings, "git"))
        allow(toolchain, sh);
}

/* Any other folder on PATH may hold data as well, which stays. */
static bool
holds_only_programs(const char *folder)
{
    static const char *const names[] = {"bin", "sbin", "games", "shims", NULL};
    return g_strv_contains(names, strrchr(folder, '/') + 1);
}

static void
hide_others(Policy *policy, const char *folder)
{
    g_autoptr(DIR) entries = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (entry->d_type == DT_REG && access(path, X_OK) == 0 && !is_allowed(policy, path) &&
            strstr(entry->d_name, ".so") == NULL)
            g_ptr_array_add(policy->programs.hidden, g_steal_pointer(&path));
    }
}

void
only_compose(const Toolchain *toolchain, const Settings *settings, const char *const *needed)
{
    Policy *policy = toolchain->policy;
    g_autoptr(GPtrArray) folders = tools_list_folders(toolchain);
    g_autoptr(GPtrArray) names = tools_list_only(settings);
    policy->programs.is_closed = true;

    for (; *needed != NULL; needed++)
        allow(toolchain, *needed);
    for (unsigned i = 0; i < names->len; i++)
        if (g_path_is_absolute(names->pdata[i]))
            allow(toolchain, names->pdata[i]);
    for (unsigned i = 0; i < folders->len; i++)
        allow_in(toolchain, folders->pdata[i], names);
    provide_shell(toolchain, settings);

    for (unsigned i = 0; i < folders->len; i++) {
        if (policy_may_run(policy, folders->pdata[i]))
            continue;
        if (holds_only_programs(folders->pdata[i]))
            g_ptr_array_add(policy->programs.folders, g_strdup(folders->pdata[i]));
        else
            hide_others(policy, folders->pdata[i]);
    }

    /* The command itself is told why it is not there. */
    const char *name = policy->program;
    g_autofree char *found =
        strchr(name, '/') == NULL &&
                !tools_permit(settings, g_str_equal(name, "sh") ? "bash" : name)
            ? toolchain_find(toolchain->exposure, name, toolchain_search_path())
            : NULL;
    g_autofree char *real = found != NULL ? path_real(found) : NULL;
    if (real != NULL && !policy_may_run(policy, real))
        words_refuse(policy, name);
}
