#include "launcher/policy/files/installed.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/say.h"

#define SETTINGS_SIZE_MAX (64 << 10)
#define FOLDERS_MAX 100 /* of the project, in which one is looked for */

/* Below the home, or in full. */
// clang-format off
static const char *const installations[] = {
    ".pyenv/versions/*", ".asdf/installs/python/*", ".local/share/mise/installs/python/*",
    ".local/share/uv/python/*", ".local/share/pdm/python/*", ".local/share/pypoetry/python/*",
    ".local/share/hatch/pythons/*/python", ".rye/py/*", ".conda/envs/*", "micromamba/envs/*",
    "miniconda3", "miniconda3/envs/*", "anaconda3", "anaconda3/envs/*", "miniforge3",
    "miniforge3/envs/*", "/home/linuxbrew/.linuxbrew/Cellar/python*/*", "/opt/conda",
    "/opt/conda/envs/*", "/opt/hostedtoolcache/Python/*/*",
};
// clang-format on

static bool
is_known(const char *home, const char *prefix)
{
    const char *path = path_is_within(prefix, home) && !g_str_equal(prefix, home)
                           ? prefix + strlen(home) + 1
                           : prefix;
    for (size_t i = 0; i < G_N_ELEMENTS(installations); i++)
        if (fnmatch(installations[i], path, FNM_PATHNAME) == 0)
            return true;
    return false;
}

/* Where bin/python leads, or for a copy of it, the one in pyvenv.cfg's "home". */
static char *
read_interpreter(const char *venv, const char *config)
{
    static const char *const names[] = {"python", "python3"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *link = g_build_filename(venv, "bin", names[i], NULL);
        g_autofree char *target = host_read_link(link);
        if (target != NULL && !path_is_within(target, venv))
            return g_steal_pointer(&target);
    }
    g_auto(GStrv) lines =
        g_strsplit(config + (g_str_has_prefix(config, "\xef\xbb\xbf") ? 3 : 0), "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, "=", 2);
        if (g_strv_length(pair) == 2 && g_str_equal(g_strstrip(pair[0]), "home") &&
            g_path_is_absolute(g_strstrip(pair[1])))
            return g_canonicalize_filename("python3", pair[1]);
    }
    return NULL;
}

static bool
is_python(const char *real)
{
    return (fnmatch("/*/bin/python*", real, 0) == 0 || fnmatch("/*/bin/pypy*", real, 0) == 0) &&
           g_file_test(real, G_FILE_TEST_IS_REGULAR) && access(real, X_OK) == 0;
}

/* The real path of the environment that the link @venv leads to, if the Jail has it; or NULL. */
static char *
follow_link(const Toolchain *toolchain, const char *venv)
{
    g_autofree char *target = host_read_link(venv);
    g_autofree char *real = target != NULL ? path_real(target) : NULL;
    if (real == NULL || toolchain_has(toolchain, real))
        return g_steal_pointer(&real);

    g_autofree char *file = g_build_filename(real, "pyvenv.cfg", NULL);
    g_autofree char *word = say_as_word(target);
    if (host_type(file) == S_IFREG)
        policy_warn(
            toolchain->policy,
            "%s will not run, since it is a link out of the Jail. If you made that link, run slop grant, or launch, with: --ro %s",
            venv, word);
    return NULL;
}

static GString *
read_config(const char *venv)
{
    g_autofree char *file = g_build_filename(venv, "pyvenv.cfg", NULL);
    return host_read(file, SETTINGS_SIZE_MAX);
}

static void
grant_interpreter(const Toolchain *toolchain, const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GString) config = read_config(path);
    g_autofree char *target =
        config == NULL && errno == ELOOP ? follow_link(toolchain, path) : NULL;
    const char *venv = target != NULL ? target : path;
    config = target != NULL ? read_config(target) : config;
    g_autofree char *named = config != NULL ? read_interpreter(venv, config->str) : NULL;
    g_autoptr(Trace) trace = named != NULL ? path_trace(named) : NULL;
    if (trace == NULL || !is_python(trace->real))
        return;

    g_autofree char *prefix =
        g_strndup(trace->real, (size_t)(g_strrstr(trace->real, "/bin/") - trace->real));
    if (is_known(toolchain->policy->home, prefix))
        toolchain_grant_program(toolchain, trace->real);
    if (toolchain_has(toolchain, trace->real)) {
        if (!exposure_covers_links(toolchain->exposure, trace))
            policy_add_links(toolchain->policy, trace);
        return;
    }

    g_autofree char *word = say_as_word(prefix);
    policy_warn(
        toolchain->policy,
        "%s is read-only and will not run, since its Python is not in the Jail. If you made it on that one, launch with: --ro %s",
        venv, word);
    policy_lock(toolchain->policy, venv);
}

void
venv_compose(const Toolchain *toolchain, const Request *request)
{
    grant_interpreter(toolchain, toolchain->project, ".venv");
    grant_interpreter(toolchain, toolchain->project, "venv");

    g_autoptr(DIR) entries = host_list(toolchain->project);
    bool has_seen_cwd = g_str_equal(request->cwd, toolchain->project);
    unsigned count = 0;
    for (const struct dirent *entry; count < FOLDERS_MAX && (entry = host_next(entries)) != NULL;) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        g_autofree char *folder = g_build_filename(toolchain->project, entry->d_name, NULL);
        grant_interpreter(toolchain, folder, ".venv");
        has_seen_cwd |= g_str_equal(folder, request->cwd);
        count++;
    }
    if (!has_seen_cwd)
        grant_interpreter(toolchain, request->cwd, ".venv");
}
