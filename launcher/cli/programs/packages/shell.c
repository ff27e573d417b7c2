/* The script shell of npm, pnpm, Yarn 1 and bun. It skips a dependency's install script, and notes
 * that. All else goes to the shell that would have run it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/cli/programs/packages/inside.h"

#define INSTALL_EVENTS "preinstall install postinstall preprepare prepare postprepare prepublish"

/* Where npm, pnpm 10, Yarn 1 and its successors build a dependency from git; and pnpm 12. */
#define BERRY_CLONE "*/xfs-????????"
#define PNPM_CLONE "*/.tmp??????"
#define CLONES "*/_cacache/tmp/* */tmp/_tmp_* */.tmp/*.prepare* " BERRY_CLONE

/* Where a script shell may be named, by precedence. */
static const struct {
    const char *manager; /* or NULL for any */
    const char *file;
    const Format *format;
    const char *key;
} settings[] = {
    {"pnpm", "pnpm-workspace.yaml", &format_yaml, "scriptShell"},
    {"yarn", ".yarnrc", &format_yarnrc, "script-shell"},
    {NULL, ".npmrc", &format_npmrc, "script-shell"},
    {"pnpm", "~/.config/pnpm/config.yaml", &format_yaml, "scriptShell"},
    {"yarn", "~/.yarnrc", &format_yarnrc, "script-shell"},
    {NULL, "~/.npmrc", &format_npmrc, "script-shell"},
};

static const char *
variable(const char *name)
{
    return g_getenv(name) != NULL ? g_getenv(name) : "";
}

static char *
find_shell(const char *manager)
{
    if (*variable(SHELL_VARIABLE) != '\0')
        return g_strdup(variable(SHELL_VARIABLE));

    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *file = settings[i].file;
        if (settings[i].manager != NULL && !g_str_equal(settings[i].manager, manager))
            continue;
        g_autofree char *path =
            *file == '~' ? g_strconcat(variable("HOME"), file + 1, NULL) : inside_find(NULL, file);
        g_autofree char *text = inside_read(path);
        json_auto_t *tree = format_parse(settings[i].format, text);
        const char *shell = format_text(tree, settings[i].key);
        if (shell != NULL && *shell != '\0' && !g_str_equal(shell, PACKAGES_PROGRAM))
            return g_strdup(shell);
    }
    return g_strdup(g_str_equal(manager, "yarn") ? "/bin/sh" : "sh");
}

/* The project in whose node_modules, which may be a link, the real @folder lies; or NULL. The
 * caller owns it. */
static char *
find_owner(const char *folder)
{
    g_autofree char *link = inside_find(variable("INIT_CWD"), "node_modules");
    g_autofree char *real = link != NULL ? realpath(link, NULL) : NULL;
    if (real != NULL && g_str_has_prefix(folder, real) && folder[strlen(real)] == '/')
        return g_path_get_dirname(link);
    const char *end = strstr(folder, "/node_modules/");
    return end != NULL ? g_strndup(folder, (size_t)(end - folder)) : NULL;
}

/* What the script in @folder is, if it is a dependency's; or NULL. */
static const char *
find_topic(const char *folder)
{
    if (is_among(variable("PNPM_SCRIPT_SRC_DIR"), PNPM_CLONE) || is_among(folder, CLONES))
        return TOPIC_GIT;
    g_autofree char *owner = find_owner(folder);
    return owner != NULL && !g_str_equal(folder, variable("INIT_CWD")) &&
                   is_among(variable("npm_lifecycle_event"), INSTALL_EVENTS)
               ? TOPIC_SCRIPT
               : NULL;
}

/* A manager hides what a script prints, so this goes to the manager's own standard error. */
static void
skip(const char *topic, const char *manager, const char *folder)
{
    json_auto_t *manifest = json_load_file("package.json", 0, NULL);
    const char *given = format_text(manifest, "name");
    g_autofree char *name = g_strdelimit(g_strdup(given != NULL ? given : "?"), " \n", '?');
    g_autofree char *owner = g_str_equal(topic, TOPIC_SCRIPT) ? find_owner(folder) : g_strdup("");
    g_autofree char *line = g_strdup_printf("%s %s %s %s\n", topic, manager, name, owner);
    if (inside_note(line) && g_str_equal(variable(SCRIPTS_VARIABLE), SCRIPTS_NOTE))
        return;

    g_autofree char *path = g_strdup_printf("/proc/%d/fd/2", (int)getppid());
    int fd = open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    inside_explain(fd >= 0 ? fd : STDERR_FILENO, line, variable("INIT_CWD"));
}

/* Takes back what the wrapper set for the manager alone. A script would find slop's for `sh`, and
 * might write that path into a file. */
static void
restore_variables(void)
{
    g_autoptr(GString) path = g_string_new(variable("PATH"));
    if (g_string_replace(path, PACKAGES_SHELL_FOLDER ":", "", 0) > 0)
        g_setenv("PATH", path->str, TRUE);
    if (*variable(CONFIG_VARIABLE) != '\0')
        g_setenv("XDG_CONFIG_HOME", variable(CONFIG_VARIABLE), TRUE);
    else if (g_getenv(CONFIG_VARIABLE) != NULL)
        g_unsetenv("XDG_CONFIG_HOME");
    g_unsetenv(CONFIG_VARIABLE);
    g_unsetenv(WRAPPED_VARIABLE);
}

/* npx and a script find a manager in node_modules/.bin, ahead of the wrapper. */
static void
wrap_manager(char **argv)
{
    if (g_strv_length(argv) == 3 && g_str_equal(argv[1], "-c") &&
        fits_regex(argv[2], "^([\"']?)(pnpm|yarn|bunx?)\\1( |$)"))
        argv[2] = g_strconcat(PACKAGES_PROGRAM " " WRAP_OPTION " ", argv[2], NULL);
}

int
shell_main(const char *name, char **argv)
{
    const char *agent = variable("npm_config_user_agent");
    const char *manager = g_str_has_prefix(agent, "bun")    ? "bun"
                          : g_str_has_prefix(agent, "pnpm") ? "pnpm"
                          : g_str_has_prefix(agent, "yarn") ? "yarn"
                                                            : "npm";
    g_autofree char *folder = getcwd(NULL, 0);
    /* npm does not pass --ignore-scripts=false on, so only the wrapper can tell of that. */
    bool is_lifted = g_str_equal(variable(SCRIPTS_VARIABLE), SCRIPTS_RUN) ||
                     g_str_equal(variable("npm_config_ignore_scripts"), "false");
    const char *topic = folder != NULL && !is_lifted ? find_topic(folder) : NULL;
    if (topic != NULL) {
        manager = strstr(folder, "/_npx/") != NULL       ? "npx"
                  : is_among(folder, BERRY_CLONE)        ? "berry"
                  : strstr(folder, "/pnpm/dlx/") != NULL ? "dlx"
                                                         : manager;
        skip(topic, manager, folder);
        return 0;
    }

    restore_variables();
    wrap_manager(argv);
    bool is_named = g_str_equal(name, WRAPPER_NAME);
    g_autofree char *shell = is_named ? find_shell(manager) : g_strdup(name);
    return inside_run(shell, argv);
}
