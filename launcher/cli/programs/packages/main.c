/* slop-packages: the wrapper at the front of PATH, or else the script shell (shell.c).
 *
 * The wrapper sees a manager's arguments, and has its standard error. So it can tell the script
 * shell of --ignore-scripts=false, and say what the defaults have changed once an install has
 * ended. Without it, dependencies' scripts are skipped all the same. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/cli/programs/packages/uv.h"

#define NPM_INSTALLS "install i add ci update up upgrade it install-test cit rebuild rb link dedupe"
#define PNPM_INSTALLS                                                                              \
    NPM_INSTALLS " fetch deploy prune remove rm uninstall un unlink patch-commit patch-remove"
#define ASKING_VERBS                                                                               \
    "view v info show outdated audit publish remove rm uninstall un upgrade-interactive"
#define LOCKS_NOTHING "-g --global --no-save --no-package-lock --no-lockfile"
#define NODES "npm pnpm yarn bun"
#define BERRY_STATE "node_modules/.yarn-state.yml"
#define OTHER_VERBS "run run-script test start exec x dlx create config help"

static const Program programs[] = {
    {"npm", "npm", NPM_INSTALLS, "exec x create", "package-lock.json"},
    {"npx", "npm", NULL, ""},
    {"pnpm", "pnpm", PNPM_INSTALLS, "dlx create", "pnpm-lock.yaml"},
    {"yarn", "yarn", NPM_INSTALLS, "dlx create", "yarn.lock"},
    {"bun", "bun", NPM_INSTALLS " a remove rm uninstall patch patch-commit trust init", "x create",
     "bun.lock"},
    {"bunx", "bun", NULL, ""},
    {"pip", "pip", "install download wheel lock"},
    {"pip3", "pip", "install download wheel lock"},
    {"uv", "uv", .lock = "uv.lock", "\"sha256:"},
    {"uvx", "uv", NULL, ""},
    {"poetry", "poetry", "add install lock remove sync update", NULL, "poetry.lock", "\"sha256:"},
    {"bundle", "bundle", "add install lock update", NULL, "Gemfile.lock", "\n    "},
    {"deno", "deno", "add cache i install update", "x npm:* jsr:*", "deno.lock", "\"integrity\""},
};

/* slop's variables outrank a project's files, and must not shorten the age that those set. */
static void
keep_longer(const char *variable, const char *file, const Format *format, const char *key)
{
    g_autofree char *text = inside_read_nearest(NULL, file);
    json_auto_t *tree = strstr(text, key) != NULL ? format_parse(format, text) : NULL;
    g_autofree char *own = age_if_longer(json_object_get(tree, key), g_getenv(variable));
    if (own != NULL)
        g_setenv(variable, own, TRUE);
}

/* Whether slop's age holds, and not one that the command or a variable gives. */
static bool
has_age(const Cmdline *command)
{
    const char *manager = command->program->manager;
    return !age_is_replaced(environ, manager) && is_among(manager, g_getenv(AGED_VARIABLE)) &&
           !has_word(command, "--*release-age --*release-age=* --exclude-newer --exclude-newer=* "
                              "--uploaded-prior-to* --cooldown* --minimum-dependency-age*");
}

static void
classify(Cmdline *command)
{
    const Program *program = command->program;
    unsigned install = find_word(command, 1, program->installs);
    unsigned other = find_word(command, 1, OTHER_VERBS);
    command->installs =
        (install > 0 && (other == 0 || install < other)) ||
        (is_among(program->name, "yarn bundle") && find_operand(command, 1) == NULL);
    command->chooses = is_among(word_at(command, install), "up update upgrade") ||
                       (is_among(word_at(command, install), "add i install") &&
                        find_operand(command, install + 1) != NULL);

    if (g_str_equal(program->name, "deno")) {
        command->fetches = !command->installs && find_word(command, 1, program->fetches) > 0;
        return;
    }
    if (g_strcmp0(program->fetches, "") == 0)
        other = 0;
    else if (command->installs || !is_among(word_at(command, other), program->fetches))
        return;
    const char *wanted = find_operand(command, other + 1);
    g_autofree char *below = g_build_filename("node_modules/.bin", wanted, NULL);
    g_autofree char *installed = inside_find(NULL, below);
    command->fetches = wanted != NULL && installed == NULL;
}

static void
prepend(const char *variable, const char *start)
{
    const char *before = g_getenv(variable) != NULL ? g_getenv(variable) : "";
    g_autofree char *value = g_strconcat(start, before, NULL);
    if (strstr(before, start) == NULL)
        g_setenv(variable, value, TRUE);
}

/* The script shell knows a dependency by its node_modules, for which Yarn 1 takes any folder. */
static bool
moves_modules(const Cmdline *command)
{
    g_autofree char *text = inside_read_nearest(NULL, ".yarnrc");
    return has_word(command, "--modules-folder*") || strstr(text, "modules-folder") != NULL;
}

/* bun gets its settings without slop's ignoreScripts, and the script shell sets the folder back. */
static void
replace_bunfig(void)
{
    const char *named = g_getenv("XDG_CONFIG_HOME");
    const char *usual = named != NULL ? named : g_get_home_dir();
    g_autofree char *text = inside_read_in(usual, ".bunfig.toml");
    json_auto_t *tree =
        strstr(text, PACKAGES_BUN_HOOK) != NULL ? format_parse(&format_toml, text) : NULL;
    if (tree == NULL)
        return;
    json_object_del(json_object_get(tree, "install"), "ignoreScripts");
    json_object_del(json_object_get(tree, "install"), "security");
    g_autofree char *lifted = format_write(&format_toml, tree);
    g_autofree char *folder = inside_make_config(".bunfig.toml", lifted);

    /* Some versions look for no other. */
    g_autofree char *npmrc = g_build_filename(usual, ".npmrc", NULL);
    g_autofree char *link = g_build_filename(folder, ".npmrc", NULL);
    if (access(npmrc, F_OK) == 0 && symlink(npmrc, link) < 0 && access(link, F_OK) < 0)
        return;
    g_setenv(CONFIG_VARIABLE, named != NULL ? named : "", TRUE);
    g_setenv("XDG_CONFIG_HOME", folder, TRUE);
}

static void
route_scripts(Cmdline *command)
{
    unsigned at = find_word(command, 1, "--ignore-scripts");
    bool is_lifted = is_among(g_getenv("npm_config_ignore_scripts"), "false") ||
                     is_among(g_getenv("pnpm_config_ignore_scripts"), "false") ||
                     has_word(command, "--*ignore-scripts=false --no-ignore-scripts") ||
                     (at > 0 && is_among(word_at(command, at + 1), "false")) ||
                     is_among(g_getenv(SCRIPTS_VARIABLE), SCRIPTS_RUN);
    g_setenv(SCRIPTS_VARIABLE,
             is_lifted           ? SCRIPTS_RUN
             : command->installs ? SCRIPTS_NOTE
                                 : SCRIPTS_SKIP,
             TRUE);
    if (is_manager(command, "yarn") && (is_lifted || !moves_modules(command)))
        prepend("NODE_OPTIONS", "--require " PACKAGES_YARN_HOOK " ");
    if (is_manager(command, "bun") && (command->installs || command->fetches))
        replace_bunfig();
    if (is_lifted)
        return;

    /* A project's files may outrank the variables, and have scripts run without a shell. */
    if (is_manager(command, "pnpm") && (command->installs || command->fetches))
        insert_words(command, 1,
                     "--config.shell-emulator=false --config.script-shell=" PACKAGES_PROGRAM);
    if (is_manager(command, "bun npm"))
        prepend("PATH", PACKAGES_SHELL_FOLDER ":");
}

/* Stands for the releases from registries that the lockfile names; 0 if there are none. */
static unsigned
sum_releases(const Cmdline *command, bool *is_berry)
{
    const Program *program = command->program;
    g_autofree char *text = inside_read_nearest(command->folder, program->lock);
    *is_berry = strstr(text, "\n__metadata:") != NULL;
    const char *marker = *is_berry                 ? "  checksum: "
                         : program->marker != NULL ? program->marker
                                                   : "sha512-";
    unsigned sum = 0;
    for (const char *at = text; (at = strstr(at, marker)) != NULL;)
        for (at++; *at != '\0' && *at != '\n'; at++)
            sum = sum * 33 + (unsigned char)*at;
    return sum;
}

/* pnpm 11 and later hold a lockfile's releases to the age too. They are spared that if the lockfile
 * passes the check that it gets outside. */
static void
trust_pnpm_lock(Cmdline *command)
{
    bool is_berry = false;
    unsigned sum = sum_releases(command, &is_berry);
    g_autofree char *modules = inside_read_nearest(NULL, "node_modules/.modules.yaml");
    if (sum == 0 || command->fetches || (!command->installs && find_operand(command, 1) == NULL) ||
        has_word(command, "-C --dir --dir=* --lockfile-dir* -g --global --help") ||
        fits_regex(modules, "packageManager\\W+pnpm@(\\d|10)\\."))
        return;

    g_autofree char *lock = g_strdup_printf("%u", sum);
    bool passes = inside_has_noted(TOPIC_PASSED, lock);
    if (!passes) {
        g_unsetenv(PNPM_AGE);
        g_free(run_unseen(
            make_command(command, "install --dry-run --ignore-scripts --config.fetch-retries=0",
                         G_MAXUINT),
            "", &passes));
        g_setenv(PNPM_AGE, AGE_MINUTES, TRUE);
    }
    if (passes) {
        inside_note_once(TOPIC_PASSED, lock);
        insert_words(command, 1, "--config.trust-lockfile=true");
    }
}

/* No release is that old, so this asks the indexes for one package and fetches none. */
static void
try_pip_mirror(Cmdline *command)
{
    Cmdline trial = make_command(command, "", 1);
    unsigned verb = find_word(command, 1, command->program->installs);
    insert_words(&trial, verb + 1, "--uploaded-prior-to=2000-01-01");
    insert_words(&trial, verb + 1, is_among(word_at(command, verb), "install") ? "--dry-run" : "");

    g_autofree char *answer =
        inside_has_noted(TOPIC_UNDATED, "pip") ? NULL : run_unseen(trial, "", NULL);
    if (answer == NULL || strstr(answer, "does not provide upload-time") != NULL)
        command->topic = TOPIC_UNDATED;
    else if (strstr(answer, "no such option") != NULL)
        command->topic = NULL; /* pip 25 and earlier */
    else
        command->noted_as = "mirrored-pip";
    g_autofree char *cutoff = age_cutoff(HOURLY_CUTOFF);
    g_setenv("PIP_UPLOADED_PRIOR_TO", command->noted_as != NULL ? cutoff : "", TRUE);
}

/* With a package that every mirror of npm's registry has. */
static void
try_pnpm_mirror(Cmdline *command)
{
    bool is_undated = inside_has_noted(TOPIC_UNDATED, "pnpm");
    if (!is_undated && !inside_has_noted(TOPIC_DATED, "pnpm")) {
        g_autofree char *folder = inside_make_config("package.json", "{}");
        g_autofree char *words =
            g_strdup_printf("add ms --lockfile-only --fetch-retries=0 --dir=%s", folder);
        g_autofree char *answer = run_unseen(make_command(command, words, G_MAXUINT), "", NULL);
        if (!(is_undated = strstr(answer, "ERR_PNPM_MISSING_TIME") != NULL))
            inside_note_once(TOPIC_DATED, "pnpm");
    }
    if (is_undated) {
        command->topic = TOPIC_UNDATED;
        insert_words(command, 1, "--config.minimum-release-age="); /* "0" is true */
    }
}

/* pip and pnpm 10 refuse an index that gives no upload times, as many mirrors do. So a user's
 * mirror is tried first. Only the manager's own words for that take the age away; no other failure
 * does. */
static void
try_mirror(Cmdline *command)
{
    const char *manager = command->program->manager;
    if (command->topic == NULL || !is_among(manager, g_getenv(MIRRORED_VARIABLE)) ||
        !(command->installs || command->fetches) || command->asks_no_index)
        return;
    if (g_str_equal(manager, "pip"))
        try_pip_mirror(command);
    else
        try_pnpm_mirror(command);
}

static bool
has_install_script(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "package.json", NULL);
    g_autofree char *gyp = g_build_filename(folder, "binding.gyp", NULL);
    json_auto_t *manifest = json_load_file(path, 0, NULL);
    const json_t *scripts = json_object_get(manifest, "scripts");
    return json_object_get(scripts, "preinstall") != NULL ||
           json_object_get(scripts, "install") != NULL ||
           json_object_get(scripts, "postinstall") != NULL || access(gyp, F_OK) == 0;
}

/* Yarn 2 and later skip scripts themselves, and name them, but not the command that runs them. */
static void
note_unbuilt(void)
{
    g_autofree char *state = inside_find(NULL, BERRY_STATE);
    g_autofree char *text = inside_read(state);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        const char *place = g_strstrip(g_strdelimit(*line, "\"", ' '));
        const char *name = g_strrstr(place, "node_modules/");
        if (!g_str_has_prefix(place, "- ") || name == NULL)
            continue;
        g_autofree char *root = g_strndup(state, strlen(state) - strlen("/" BERRY_STATE));
        g_autofree char *folder = g_build_filename(root, place + strspn(place, "- "), NULL);
        g_autofree char *note =
            g_strdup_printf(TOPIC_SCRIPT " berry %s %s\n", name + strlen("node_modules/"), root);
        if (!g_file_test(folder, G_FILE_TEST_IS_SYMLINK) && has_install_script(folder))
            inside_note(note);
    }
}

/* A manager's own words for this lead nowhere. */
static void
tell_of_masked_registry(void)
{
    g_autofree char *text = inside_read_nearest(NULL, ".npmrc");
    if (fits_regex(text, "registry\\W+slop-masked"))
        dprintf(
            STDERR_FILENO,
            "[slop] a registry's address in .npmrc is masked. Ask the user for: slop unmask .npmrc\n");
}

/* A later one that fails may leave no lockfile to tell it by. */
static bool
is_yarn_1(const Cmdline *command, int status)
{
    if (!is_manager(command, "yarn") || status == 0)
        return is_manager(command, "yarn");
    g_autofree char *version = run_unseen(make_command(command, "--version", G_MAXUINT), "", NULL);
    return !fits_regex(version, "(?m)^[2-9]\\.");
}

/* The age has had a say only if releases were chosen, or if none could be. */
static int
install(Cmdline *command)
{
    const Program *program = command->program;
    bool is_berry = false;
    unsigned before = sum_releases(command, &is_berry);
    g_autofree char *state = inside_find(NULL, BERRY_STATE);
    int status = run_and_wait(command, NULL);
    uv_finish(command, status);
    if (status != 0 && is_among(program->manager, NODES))
        tell_of_masked_registry();
    bool has_chosen = sum_releases(command, &is_berry) != before;
    if (is_berry && (has_chosen || state == NULL) &&
        is_among(g_getenv("YARN_ENABLE_SCRIPTS"), "false"))
        note_unbuilt();

    has_chosen |= command->chooses || program->lock == NULL ||
                  (WIFEXITED(status) && WEXITSTATUS(status) != 0) ||
                  has_word(command, LOCKS_NOTHING);
    if (!has_chosen || command->asks_no_index || (!is_berry && is_yarn_1(command, status)))
        command->topic = NULL;
    return status;
}

/* A manager would pass over a masked file, and ask the public registry. A denied one is empty. */
static bool
lacks_settings(void)
{
    for (const char *const *name = (const char *[]){".npmrc", ".yarnrc", "bunfig.toml", NULL};
         *name != NULL; name++) {
        struct stat status;
        g_autofree char *path = inside_find(NULL, *name);
        if (path != NULL && access(path, R_OK) < 0 && stat(path, &status) == 0 &&
            status.st_size > 0) {
            dprintf(
                STDERR_FILENO,
                "[slop] BLOCKED: %s is masked, and may name the registry. Ask the user for: slop unmask %s\n",
                *name, *name);
            return true;
        }
    }
    return false;
}

/* Only Yarn 1 has that verb, and it has no age. With a mirror, pip gets one only to install. */
static bool
lists_newer(const Cmdline *command)
{
    if (is_manager(command, "pip"))
        return !is_among("pip", g_getenv(MIRRORED_VARIABLE)) && has_word(command, "-o --outdated");
    return !is_manager(command, "yarn") &&
           (is_among(find_operand(command, 1), "outdated") || has_word(command, "--outdated"));
}

static const Program *
find_program(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        if (g_str_equal(programs[i].name, name))
            return &programs[i];
    return NULL;
}

/* `corepack pnpm@9 install` is taken for `pnpm install`. */
static void
see_through_corepack(Cmdline *command)
{
    const char *named = word_at(command, 1);
    g_autofree char *name = g_strndup(named, named != NULL ? strcspn(named, "@") : 0);
    if (!is_among(name, "npm npx pnpm yarn"))
        return;
    command->program = find_program(name);
    static char *start[] = {"corepack", NULL};
    start[1] = g_ptr_array_steal_index(command->words, 1);
    command->start = start;
}

static int
wrapper_main(const char *name, char **start, char **words)
{
    bool is_dlx = is_among(name, "pnx pnpx");
    name = is_dlx || g_str_equal(name, "pn") ? "pnpm" : name;
    g_autofree char *here = g_get_current_dir();
    Cmdline command = {find_program(name), g_ptr_array_new(), start, here};
    g_ptr_array_add(command.words, (char *)name);
    if (is_dlx)
        g_ptr_array_add(command.words, "dlx");
    for (; *words != NULL; words++)
        g_ptr_array_add(command.words, *words);
    if (g_str_equal(name, "corepack"))
        see_through_corepack(&command);
    if (command.program == NULL)
        return exec_manager(&command);

    const char *manager = command.program->manager;
    g_setenv(WRAPPED_VARIABLE, manager, TRUE);
    prctl(PR_SET_NAME, WRAPPER_NAME); /* so that the guard does not take it for the manager */
    if (g_str_equal(manager, "npm") && has_age(&command))
        keep_longer(NPM_AGE, ".npmrc", &format_npmrc, "min-release-age");
    if (g_str_equal(manager, "pnpm") && has_age(&command))
        keep_longer(PNPM_AGE, "pnpm-workspace.yaml", &format_yaml, "minimumReleaseAge");
    command.topic = has_age(&command) ? TOPIC_AGE : NULL;
    unsigned verb = find_word(&command, 1, command.program->installs);
    command.asks_no_index =
        is_among(word_at(&command, verb), "ci rebuild") ||
        has_word(&command, "--frozen-lockfile --immutable --help --no-index --offline");
    if (g_str_equal(manager, "uv"))
        uv_prepare(&command);
    else
        classify(&command);
    bool asks =
        command.installs || command.fetches || is_among(find_operand(&command, 1), ASKING_VERBS);
    if (is_among(manager, NODES) && asks && lacks_settings())
        return 1;
    if (g_str_equal(manager, "pnpm") && command.topic != NULL)
        trust_pnpm_lock(&command);
    try_mirror(&command);
    if (is_among(manager, NODES))
        route_scripts(&command);
    if (!command.installs && !command.fetches && !lists_newer(&command))
        return exec_manager(&command);

    g_autofree char *before = inside_read(g_getenv(NOTES_VARIABLE));
    int status = command.installs ? install(&command) : 0;
    if (command.topic != NULL)
        inside_note_once(command.topic, command.noted_as != NULL ? command.noted_as : manager);
    g_autofree char *after = inside_read(g_getenv(NOTES_VARIABLE));
    inside_explain(STDERR_FILENO, after + MIN(strlen(before), strlen(after)), here);
    if (!command.installs)
        return exec_manager(&command);
    if (WIFSIGNALED(status))
        raise(WTERMSIG(status));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* A manager that has handed over to the wrapper passes no signal on. */
static int
take_over(const char *name, char *interpreter, char *script, char **words)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    return wrapper_main(name, (char *[]){interpreter, script}, words);
}

int
main(int argc, char **argv)
{
    const char *name = program_invocation_short_name;
    bool is_own = g_str_equal(name, WRAPPER_NAME);
    if (is_own && argc > 2 && g_str_equal(argv[1], WRAP_OPTION))
        _exit(wrapper_main(argv[2], NULL, argv + 3));
    if (is_own && argc > 4 && g_str_equal(argv[1], WRAP_AS_OPTION))
        _exit(take_over(argv[2], argv[3], argv[4], argv + 5));
    if (argc > 1 && g_str_equal(argv[0], PACKAGES_PIP_HOOK)) {
        g_autofree char *parent = g_strdup_printf("/proc/%d/cmdline", (int)getppid());
        _exit(take_over("pip", inside_read(parent), argv[1], argv + 2));
    }
    bool is_shell = is_own || g_str_equal(name, "sh") || g_str_equal(name, "bash");
    _exit(argc == 0 ? 1 : is_shell ? shell_main(name, argv) : wrapper_main(name, NULL, argv + 1));
}
