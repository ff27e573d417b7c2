#include "launcher/policy/tools/tools.h"

#include <fcntl.h>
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

static bool
lists(GPtrArray *texts, const char *text)
{
    return g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL);
}

static bool
is_blocked(const Settings *settings, const char *name)
{
    SETTING_EACH(settings, tools.blocked, blocked) {
        for (size_t i = 0; i < G_N_ELEMENTS(kin); i++)
            if (g_str_equal(blocked.value, kin[i][0]) && fnmatch(kin[i][1], name, 0) == 0)
                return true;
        if (g_str_equal(blocked.value, name))
            return true;
    }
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
    return !is_blocked(settings, name_of(entry));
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
            if (is_in_each(settings, only->pdata[i], includes) && !lists(entries, only->pdata[i]))
                g_ptr_array_add(entries, only->pdata[i]);
    }
    return entries;
}

/* The real folders where a Jail finds programs. */
static GPtrArray *
list_folders(const Toolchain *toolchain)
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
            !exposure_covers(toolchain->exposure, trace->real) && !lists(folders, trace->real))
            g_ptr_array_add(folders, g_steal_pointer(&trace->real));
    }
    return folders;
}

#define PYTHON_PATH "/.slop/python"
#define USUAL_FOLDER "/usr/bin"

static const char *const installers[] = {
    "apt",
    "apt-get",
    "brew",
    "cargo",
    "composer",
    "dnf",
    "docker",
    "flatpak",
    "flox",
    "gem",
    "go",
    "nix",
    "nix-build",
    "nix-channel",
    "nix-collect-garbage",
    "nix-env",
    "nix-instantiate",
    "nix-shell",
    "nix-store",
    "npm",
    "npx",
    "pip",
    "pip3",
    "pnpm",
    "podman",
    "snap",
    "uv",
    "uvx",
    "yarn",
    "yum",
};

static const char *const file_commands[] = {
    "chmod", "cp", "install", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate",
};

static const char *const python_modules[] = {"pip", "ensurepip", "venv"};

void
tools_put_on_path(Policy *policy, const char *name, const char *program)
{
    g_autofree char *path = g_build_filename(POLICY_BIN_PATH, name, NULL);
    link_list_add(policy->links, path, program);
}

/* In a folder of programs that is made anew, a link costs less than one that bubblewrap makes. */
static void
refuse_in_place(Policy *policy, const char *name)
{
    g_autofree char *search =
        g_strconcat(":", g_environ_getenv(policy->environment, "PATH"), ":", NULL);
    g_autofree char *path = g_build_filename(USUAL_FOLDER, name, NULL);
    if (strstr(search, ":" USUAL_FOLDER ":") != NULL &&
        lists(policy->programs.folders, USUAL_FOLDER))
        link_list_add(policy->programs.links, path, POLICY_BLOCKED_PATH);
    else
        tools_put_on_path(policy, name, POLICY_BLOCKED_PATH);
}

static void
refuse_python_modules(Policy *policy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(python_modules); i++) {
        g_autofree char *path = g_strdup_printf(PYTHON_PATH "/%s.py", python_modules[i]);
        g_autofree char *text = g_strdup_printf("import sys\n"
                                                "words = \"" BLOCKED_FORMAT "\"\n"
                                                "if __name__ != \"__main__\":\n"
                                                "    raise ImportError(words)\n"
                                                "sys.stderr.write(words + \"\\n\")\n"
                                                "sys.exit(%d)\n",
                                                python_modules[i], STATUS_BLOCKED);
        link_list_add(policy->texts, path, text);
    }

    const char *before = g_environ_getenv(policy->environment, "PYTHONPATH");
    g_autofree char *path =
        g_strjoin(":", PYTHON_PATH, before != NULL && *before != '\0' ? before : NULL, NULL);
    policy_set_variable(policy, "PYTHONPATH", path);
}

/* An agent that only sees "not found" tries to install the thing. None of this is a protection. */
static void
explain_refusals(Policy *policy, const Settings *settings)
{
    for (size_t i = 0; policy->programs.is_closed && i < G_N_ELEMENTS(installers); i++)
        if (!tools_permit(settings, installers[i]))
            refuse_in_place(policy, installers[i]);
    if (!tools_permit(settings, "pip") && !tools_permit(settings, "pip3"))
        refuse_python_modules(policy);

    for (size_t i = 0;
         SETTING(settings, tools.explains_writes) == SWITCH_ON && i < G_N_ELEMENTS(file_commands);
         i++) {
        if (tools_permit(settings, file_commands[i]))
            tools_put_on_path(policy, file_commands[i], POLICY_LIBEXEC_PATH "/slop-explain");
        else
            refuse_in_place(policy, file_commands[i]);
    }
}

/* From its own path, where a program keeps others that are part of it. */
static const char *const parts[][2] = {
    {"git", "../../lib/git-core"},
    {"git", "../../libexec/git-core"},
};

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
    if (lists(programs->allowed, trace->real))
        return;
    g_ptr_array_add(programs->allowed, g_strdup(trace->real));

    g_autofree char *package = package_of(trace->real);
    if (package != NULL)
        allow(toolchain, package);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!g_str_equal(name_of(trace->real), parts[i][0]))
            continue;
        g_autofree char *part = g_canonicalize_filename(parts[i][1], trace->real);
        allow(toolchain, part);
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

static void
hide_others(Policy *policy, const char *folder)
{
    g_autoptr(DIR) entries = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, entry->d_name, NULL);
        if (entry->d_type == DT_REG && access(path, X_OK) == 0 &&
            !lists(policy->programs.allowed, path) && strstr(entry->d_name, ".so") == NULL)
            g_ptr_array_add(policy->programs.hidden, g_steal_pointer(&path));
    }
}

/* tools.only: the programs that may run, with all that they cannot run without. */
static void
only_compose(const Toolchain *toolchain, const Settings *settings, const char *const *needed)
{
    Policy *policy = toolchain->policy;
    g_autoptr(GPtrArray) folders = list_folders(toolchain);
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

    /* Any other folder on PATH may hold data as well, which stays. */
    static const char *const of_programs[] = {"bin", "sbin", "games", "shims", NULL};
    for (unsigned i = 0; i < folders->len; i++) {
        if (paths_cover(policy->programs.allowed, folders->pdata[i]))
            continue;
        if (g_strv_contains(of_programs, name_of(folders->pdata[i])))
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
    if (real != NULL && !paths_cover(policy->programs.allowed, real))
        tools_put_on_path(policy, name, POLICY_BLOCKED_PATH);
}

/* Each is many programs, and decides by the name that it is called. */
static const char *const many_in_one[] = {
    "busybox", "ccache", "coreutils", "mise", "rustup", "snap", "toybox", "volta-shim", NULL,
};

static void
hide(Policy *policy, const char *path)
{
    if (!lists(policy->programs.hidden, path))
        g_ptr_array_add(policy->programs.hidden, g_strdup(path));
}

static void
hide_hard_links(Policy *policy, const char *real, const struct stat *status)
{
    g_autofree char *folder = g_path_get_dirname(real);
    for (const char *const *name = many_in_one; *name != NULL; name++) {
        struct stat other;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (stat(path, &other) == 0 && other.st_ino == status->st_ino)
            return;
    }

    g_autoptr(DIR) entries = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path =
            entry->d_ino == status->st_ino ? g_build_filename(folder, entry->d_name, NULL) : NULL;
        if (path != NULL)
            hide(policy, path);
    }
}

static void
hide_program(const Toolchain *toolchain, const char *path)
{
    struct stat status;
    g_autofree char *real = path_real(path);
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return;

    hide(toolchain->policy, path);
    if (exposure_covers(toolchain->exposure, real) ||
        g_strv_contains(many_in_one, strrchr(real, '/') + 1))
        return;
    hide(toolchain->policy, real);
    if (status.st_nlink > 1)
        hide_hard_links(toolchain->policy, real, &status);
}

/* tools.blocked: a refusal lies over the named programs, and over their other names. */
static void
blocked_compose(const Toolchain *toolchain, const Settings *settings)
{
    bool any = false;
    SETTING_EACH(settings, tools.blocked, tool) {
        tools_put_on_path(toolchain->policy, tool.value, POLICY_BLOCKED_PATH);
        any = true;
    }

    g_autoptr(GPtrArray) folders = any ? list_folders(toolchain) : g_ptr_array_new();
    for (unsigned i = 0; i < folders->len; i++) {
        g_autoptr(DIR) entries = host_list(folders->pdata[i]);
        for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
            if (!is_blocked(settings, entry->d_name))
                continue;
            g_autofree char *path = g_build_filename(folders->pdata[i], entry->d_name, NULL);
            hide_program(toolchain, path);
            tools_put_on_path(toolchain->policy, entry->d_name, POLICY_BLOCKED_PATH);
        }
    }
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
    explain_refusals(toolchain->policy, settings);
    return true;
}
