#include "launcher/host/toolchain.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/say.h"

#define INTERPRETERS_MAX 4      /* as in the kernel */
#define SHEBANG_SIZE_MAX 256    /* likewise */
#define LINKED_PROGRAMS_MAX 100 /* in one folder; each is a mount or more */
#define CONDA_STATE_SIZE_MAX (1 << 20)

/* What programs in a folder of this name need from beside it. Never the parent as a whole:
 * ~/.cargo and its like hold credentials. */
static const struct {
    const char *folder;
    const char *const *siblings;
} layouts[] = {
    {"bin", LIST("lib", "lib64", "libexec", "share", "include", "pyvenv.cfg", "Cellar", "opt",
                 "conda-meta", "ssl", "x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu")},
    {"shims", LIST("bin", "libexec", "versions", "version", "installs", "plugins", "pyenv.d")},
};

const char *
toolchain_search_path(void)
{
    const char *path = g_getenv("PATH");
    return path != NULL && *path != '\0' ? path : "/usr/local/bin:/usr/bin:/bin";
}

static bool
is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *
toolchain_find(Exposure *exposure, const char *name, const char *search)
{
    g_auto(GStrv) entries = g_strsplit(search, ":", -1);
    for (char **entry = entries; *entry != NULL; entry++) {
        g_autofree char *path = g_build_filename(*entry, name, NULL);
        if (!g_path_is_absolute(*entry) || !is_program(path))
            continue;

        g_autoptr(Trace) trace = path_trace(path);
        if (!g_str_equal(name, "slop") && g_str_has_suffix(trace->real, "/slop"))
            continue; /* a link by which slop is called as an agent */
        if (!exposure_taints(exposure, trace))
            return g_steal_pointer(&path);
        say_debug("passed over %s, which a Jail could have written", path);
    }
    return NULL;
}

char *
toolchain_find_named(Exposure *exposure, const char *named)
{
    g_autofree char *folder = g_path_get_dirname(named);
    g_autofree char *name = g_path_get_basename(named);
    return toolchain_find(exposure, name,
                          strchr(named, '/') != NULL ? folder : toolchain_search_path());
}

/* Why the real @path is no toolchain, or NULL. */
static const char *
find_objection(const Toolchain *toolchain, const char *path)
{
    if (exposure_covers(toolchain->exposure, path))
        return "a Jail could have written it";
    if (path_is_within(toolchain->policy->home, path) || path_is_within(toolchain->project, path))
        return "it holds the home directory or the project";
    if (policy_find_exposed(toolchain->policy, path) != NULL)
        return "it would expose slop's own files";
    return policy_is_masked(toolchain->policy, path) ? "it is denied, or holds credentials" : NULL;
}

static bool
is_on_path(const char *folder)
{
    g_auto(GStrv) entries = g_strsplit(toolchain_search_path(), ":", -1);
    return g_strv_contains((const char *const *)entries, folder);
}

/* Makes @path readable inside, as it is spelled. Returns its real path if the Jail has it only by
 * this grant, and otherwise NULL. The caller owns it. */
static char *
grant(const Toolchain *toolchain, const char *path)
{
    if (access(path, F_OK) < 0)
        return NULL;
    g_autoptr(Trace) trace = path_trace(path);
    if (!trace->exists || exposure_covers_links(toolchain->exposure, trace))
        return NULL;

    policy_add_links(toolchain->policy, trace);
    if (system_holds(trace->real) || path_is_within(trace->real, toolchain->project))
        return NULL;

    const char *objection = find_objection(toolchain, trace->real);
    if (objection != NULL) {
        say_debug("left %s out of the Jail: %s", path, objection);
        return NULL;
    }
    /* Scripts and settings in the home may hold keys. */
    bool is_own = path_is_within(trace->real, toolchain->policy->home) &&
                  (is_on_path(path) || g_file_test(path, G_FILE_TEST_IS_REGULAR));
    policy_grant(toolchain->policy, GRANT_READ, trace->real, NULL)->scan_level =
        is_own ? SCAN_LEVEL_TOP : SCAN_LEVEL_NONE;
    return g_steal_pointer(&trace->real);
}

static const char *const *
siblings_of(const Toolchain *toolchain, const char *folder)
{
    static const char *const libraries_only[] = {"lib", NULL};
    g_autofree char *name = g_path_get_basename(folder);
    g_autofree char *prefix = g_path_get_dirname(folder);

    /* These two are no installations, and what else they hold is the user's own. */
    if (path_is_within(toolchain->policy->home, prefix))
        return NULL;
    if (g_str_has_suffix(prefix, "/.local"))
        return libraries_only;

    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (g_str_equal(name, layouts[i].folder))
            return layouts[i].siblings;
    return NULL;
}

/* Whether @prefix is one version of one tool, with nothing of the user's in it. */
static bool
is_installation(const char *prefix)
{
    static const char *const places[] = {"/installs/",   "/.nvm/versions/",      "env/versions/",
                                         "/toolchains/", "/.sdkman/candidates/", "/uv/python/"};
    static const char *const marks[] = {"go.env", "release"}; /* Go's, and a JDK's */
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (strstr(prefix, places[i]) != NULL)
            return true;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        g_autofree char *path = g_build_filename(prefix, marks[i], NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return true;
    }
    return false;
}

bool
toolchain_has(const Toolchain *toolchain, const char *path)
{
    for (unsigned i = 0; i < toolchain->policy->grants->len; i++)
        if (path_is_within(path, ((const Grant *)toolchain->policy->grants->pdata[i])->source))
            return true;
    return system_holds(path);
}

/* pipx, uv and installers put links on PATH, to programs that lie elsewhere. */
static void
grant_linked_programs(const Toolchain *toolchain, const char *folder)
{
    g_autofree char *real = path_real(folder);
    bool is_searched = (!system_holds(real) || g_str_equal(real, "/usr/local/bin")) &&
                       !exposure_covers(toolchain->exposure, real) &&
                       toolchain_has(toolchain, real);
    g_autoptr(DIR) entries = is_searched ? host_list(real) : NULL;
    if (entries == NULL)
        return;

    unsigned count = 0;
    for (const struct dirent *entry;
         count < LINKED_PROGRAMS_MAX && (entry = host_next(entries)) != NULL;) {
        char text[PATH_MAX] = "";
        if (entry->d_type != DT_LNK ||
            readlinkat(dirfd(entries), entry->d_name, text, sizeof text - 1) < 0 ||
            strchr(text, '/') == NULL)
            continue;
        g_autofree char *target = g_canonicalize_filename(text, real);
        g_autofree char *link = g_build_filename(real, entry->d_name, NULL);
        /* A link of the system's does not make what only root may read there root's own. */
        bool is_systems = path_is_within(real, "/usr") && path_is_within(target, "/usr");
        if (!is_systems && !toolchain_has(toolchain, target)) {
            toolchain_grant_program(toolchain, link);
            count++;
        }
    }
}

bool
toolchain_grant(const Toolchain *toolchain, const char *path)
{
    g_autofree char *real = grant(toolchain, path);
    return real != NULL;
}

/* "conda env config vars set" keeps variables there. Only a mount of the user's shows a secret one.
 */
static void
mask_conda_variables(const Toolchain *toolchain, const char *prefix)
{
    g_autofree char *path = g_build_filename(prefix, "conda-meta/state", NULL);
    if (access(path, F_OK) < 0 || toolchain_has(toolchain, path))
        return;
    g_autoptr(GString) text = host_read(path, CONDA_STATE_SIZE_MAX);
    if (text == NULL || etc_rules_filter("", false, text) != NULL)
        policy_mask(toolchain->policy, path);
}

static void
grant_folder(const Toolchain *toolchain, const char *folder)
{
    g_autofree char *real = grant(toolchain, folder);
    const char *const *sibling = real != NULL ? siblings_of(toolchain, real) : NULL;
    if (sibling == NULL)
        return;

    g_autofree char *prefix = g_path_get_dirname(real);
    mask_conda_variables(toolchain, prefix);
    if (g_str_has_suffix(real, "/bin") && is_installation(prefix)) {
        toolchain_grant(toolchain, prefix);
        return;
    }
    for (; *sibling != NULL; sibling++) {
        g_autofree char *path = g_build_filename(prefix, *sibling, NULL);
        toolchain_grant(toolchain, path);
    }
}

void
toolchain_grant_path(const Toolchain *toolchain)
{
    g_auto(GStrv) entries = g_strsplit(toolchain_search_path(), ":", -1);
    for (char **entry = entries; *entry != NULL; entry++)
        if (g_path_is_absolute(*entry))
            grant_folder(toolchain, *entry);
    for (char **entry = entries; *entry != NULL; entry++)
        if (g_path_is_absolute(*entry))
            grant_linked_programs(toolchain, *entry);
}

/* The words of the "#!" line of the file at @path; none if it is no script. */
static GStrv
read_shebang(const char *path)
{
    char line[SHEBANG_SIZE_MAX] = "";
    g_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || !g_str_has_prefix(line, "#!"))
        return NULL;
    line[strcspn(line, "\r\n")] = '\0';
    return g_strsplit_set(g_strstrip(line + 2), " \t", -1);
}

/* The program that "env [OPTIONS] [NAME=VALUE] PROGRAM" would run, or NULL. */
static char *
find_behind_env(Exposure *exposure, char **words)
{
    for (; *words != NULL; words++)
        if (**words != '\0' && **words != '-' && strchr(*words, '=') == NULL)
            return g_path_is_absolute(*words)
                       ? g_strdup(*words)
                       : toolchain_find(exposure, *words, toolchain_search_path());
    return NULL;
}

GStrv
toolchain_find_interpreters(Exposure *exposure, const char *path)
{
    GStrv found = g_new0(char *, 3);
    g_auto(GStrv) words = read_shebang(path);
    if (words == NULL || words[0] == NULL || !g_path_is_absolute(words[0]))
        return found;
    found[0] = g_strdup(words[0]);
    found[1] = g_str_has_suffix(words[0], "/env") ? find_behind_env(exposure, words + 1) : NULL;
    return found;
}

static void
grant_program(const Toolchain *toolchain, const char *path, int depth)
{
    g_autoptr(Trace) trace = path_trace(path);
    if (depth > INTERPRETERS_MAX || exposure_taints(toolchain->exposure, trace) ||
        !is_program(trace->real))
        return;

    /* A link in a bin folder counts too: that is how a Python environment is found. */
    for (unsigned i = 0; i <= trace->links->len; i++) {
        const char *stop =
            i < trace->links->len ? ((const Link *)trace->links->pdata[i])->path : trace->real;
        g_autofree char *folder = g_path_get_dirname(stop);
        if (g_str_has_suffix(folder, "/bin") && !g_str_has_suffix(folder, "/.local/bin") &&
            siblings_of(toolchain, folder) != NULL)
            grant_folder(toolchain, folder);
    }

    /* An npm package needs the packages beside it. */
    const char *modules = strstr(trace->real, "/node_modules/");
    if (modules != NULL) {
        g_autofree char *tree =
            g_strndup(trace->real, (size_t)(modules - trace->real) + strlen("/node_modules"));
        toolchain_grant(toolchain, tree);
    }
    toolchain_grant(toolchain, path);

    g_auto(GStrv) interpreters = toolchain_find_interpreters(toolchain->exposure, trace->real);
    for (char **interpreter = interpreters; *interpreter != NULL; interpreter++)
        grant_program(toolchain, *interpreter, depth + 1);
}

void
toolchain_grant_program(const Toolchain *toolchain, const char *path)
{
    grant_program(toolchain, path, 0);
}
