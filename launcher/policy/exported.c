#include "launcher/policy/exported.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "launcher/host/say.h"

#define LINKS_MAX 40 /* on the way to one path, as in the kernel */

typedef enum {
    KIND_UNLISTED,
    KIND_PLAIN,
    KIND_OUTPUT,       /* a folder that a build writes */
    KIND_PROGRAM,      /* an editor or a pager */
    KIND_JAVA_OPTIONS, /* may name a proxy */
    KIND_NODE_OPTIONS,
    KIND_LIBRARIES, /* where any agent may look for code */
    KIND_MODULES,   /* where one that the user has defined may */
} VariableKind;

/* Not here, since they would run code in the agent or reroute it: LD_PRELOAD, BASH_ENV,
 * BUN_OPTIONS, RUBYOPT, PERL5OPT, proxies, and whatever turns a check of certificates off. */
// clang-format off
static const struct {
    VariableKind kind;
    const char *const *names;
} listed[] = {
    {KIND_PLAIN, LIST(
        "CI", "DEBUG", "SOURCE_DATE_EPOCH", "DO_NOT_TRACK", "POSIXLY_CORRECT", "TIME_STYLE",
        "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "COLUMNS", "LINES", "LESS", "LESSCHARSET",
        "MANWIDTH", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE", "GIT_COMMITTER_NAME",
        "GIT_COMMITTER_EMAIL", "GIT_COMMITTER_DATE", "GIT_MERGE_AUTOEDIT", "GIT_LFS_SKIP_SMUDGE",
        "GIT_DEFAULT_HASH", "GIT_DEFAULT_REF_FORMAT", "GIT_NOTES_REF", "GIT_NO_REPLACE_OBJECTS",
        "GIT_OPTIONAL_LOCKS", "GIT_TERMINAL_PROMPT", "GIT_CEILING_DIRECTORIES", "GIT_TEMPLATE_DIR",
        "EMAIL", "DEBEMAIL", "DEBFULLNAME", "DEB_BUILD_OPTIONS", "HUSKY", "LEFTHOOK", "SKIP")},
    {KIND_PLAIN, LIST(
        "AR", "ARFLAGS", "AS", "ASFLAGS", "CC", "CFLAGS", "CPP", "CPPFLAGS", "CXX", "CXXFLAGS", "FC",
        "FFLAGS", "FCFLAGS", "LD", "LDFLAGS", "LDLIBS", "LIBS", "NM", "OBJCOPY", "OBJDUMP", "RANLIB",
        "STRIP", "CC_LD", "CXX_LD", "ARCH", "CROSS_COMPILE", "CPATH", "C_INCLUDE_PATH",
        "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_RUN_PATH", "ACLOCAL_PATH", "PKG_CONFIG",
        "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "PKG_CONFIG_SYSROOT_DIR", "MAKEFLAGS",
        "GNUMAKEFLAGS", "NINJA_STATUS", "CMAKE_*", "CTEST_OUTPUT_ON_FAILURE", "CTEST_PARALLEL_LEVEL",
        "ASAN_OPTIONS", "LSAN_OPTIONS", "MSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS",
        "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "CUDA_VISIBLE_DEVICES")},
    {KIND_PLAIN, LIST(
        "NODE_ENV", "NODE_NO_WARNINGS", "BABEL_ENV", "BROWSERSLIST", "BROWSERSLIST_ENV", "VITE_*",
        "NEXT_PUBLIC_*", "REACT_APP_*", "NEXT_TELEMETRY_DISABLED")},
    {KIND_PLAIN, LIST(
        "PYTHONBREAKPOINT", "PYTHONDEVMODE", "PYTHONDONTWRITEBYTECODE", "PYTHONFAULTHANDLER",
        "PYTHONHASHSEED", "PYTHONIOENCODING", "PYTHONNOUSERSITE", "PYTHONOPTIMIZE", "PYTHONSAFEPATH",
        "PYTHONUNBUFFERED", "PYTHONUTF8", "PYTHONWARNINGS", "PYTEST_ADDOPTS", "PYTEST_PLUGINS",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD", "MYPYPATH", "TOXENV", "MPLBACKEND",
        "DJANGO_SETTINGS_MODULE", "FLASK_APP", "FLASK_DEBUG", "PIP_REQUIRE_VIRTUALENV",
        "PIPENV_VENV_IN_PROJECT", "POETRY_VIRTUALENVS_IN_PROJECT", "UV_PYTHON", "UV_FROZEN",
        "UV_LOCKED", "UV_NO_SYNC")},
    {KIND_PLAIN, LIST(
        "RUSTFLAGS", "RUSTDOCFLAGS", "RUSTC_BOOTSTRAP", "RUSTC_WRAPPER", "RUST_BACKTRACE", "RUST_LOG",
        "RUST_MIN_STACK", "RUST_SRC_PATH", "RUST_TEST_THREADS", "CARGO_BUILD_JOBS",
        "CARGO_BUILD_RUSTFLAGS", "CARGO_BUILD_TARGET", "CARGO_ENCODED_RUSTFLAGS", "CARGO_INCREMENTAL",
        "CARGO_PROFILE_*", "CARGO_TARGET_*_LINKER", "CARGO_TARGET_*_RUNNER",
        "CARGO_TARGET_*_RUSTFLAGS", "CARGO_TERM_*")},
    {KIND_PLAIN, LIST(
        "GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM", "GO111MODULE", "GODEBUG", "GOEXPERIMENT",
        "GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GOTOOLCHAIN", "GOTRACEBACK", "GOWORK", "CGO_*")},
    {KIND_PLAIN, LIST(
        "RAILS_ENV", "RACK_ENV", "BUNDLE_GEMFILE", "BUNDLE_WITHOUT", "MIX_ENV", "APP_ENV",
        "SPRING_PROFILES_ACTIVE", "ASPNETCORE_ENVIRONMENT", "DOTNET_ENVIRONMENT",
        "DOTNET_CLI_TELEMETRY_OPTOUT", "TEXINPUTS", "BIBINPUTS")},
    {KIND_OUTPUT, LIST(
        "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "DESTDIR")},
    {KIND_PROGRAM, LIST(
        "EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "PAGER", "GIT_PAGER", "MANPAGER")},
    {KIND_JAVA_OPTIONS, LIST(
        "JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "MAVEN_OPTS",
        "MAVEN_ARGS", "GRADLE_OPTS", "ANT_OPTS", "SBT_OPTS")},
    {KIND_NODE_OPTIONS, LIST("NODE_OPTIONS")},
    {KIND_LIBRARIES, LIST("LD_LIBRARY_PATH", "NODE_PATH")},
    {KIND_MODULES, LIST("PYTHONPATH", "RUBYLIB", "PERL5LIB", "CLASSPATH")},
};

/* They need a window, or a server outside. Without the variable, git and others fall back to vi. */
static const char *const desktop_editors[] = {
    "atom", "code", "code-insiders", "codium", "cursor", "emacsclient", "gedit", "gnome-text-editor",
    "gvim", "idea", "kate", "kwrite", "mousepad", "pycharm", "subl", "windsurf", "xdg-open", "zed",
    "zeditor", NULL,
};

/* Others load code, open a debugger's port, or change whom TLS trusts. */
static const char plain_node_options[] =
    "^(\\s*--(max[-_](old|semi)[-_]space[-_]size[= ]\\d+|(max-http-header-size|stack-trace-limit)=\\d+|"
    "(dns-result-order|unhandled-rejections|disable-warning|conditions)=[\\w-]+|"
    "enable-source-maps|expose[-_]gc|openssl-legacy-provider|preserve-symlinks|"
    "(no|trace|throw|pending)-(warnings|deprecation)|trace-uncaught|no-experimental-[a-z-]+|"
    "experimental-(vm-modules|strip-types|transform-types|sqlite|require-module)))*\\s*$";

/* A build's own properties have names such as nexusPass and gpr.key. */
static const char secret_property[] = "-[DP]\\S*((?<!by)pass|pwd?|key|\\.login)=(?!(true|false)\\b)\\S";
// clang-format on

static VariableKind
kind_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++)
        for (const char *const *pattern = listed[i].names; *pattern != NULL; pattern++)
            if ((*pattern)[0] == name[0] && (*pattern)[1] == name[1] &&
                fnmatch(*pattern, name, 0) == 0)
                return g_str_equal(*pattern, name) || !values_name_sounds_secret(name)
                           ? listed[i].kind
                           : KIND_UNLISTED;
    return KIND_UNLISTED;
}

static bool
is_desktop_editor(const char *command)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(command, NULL, &words, NULL))
        return false;
    g_autofree char *program = g_path_get_basename(words[0]);
    return g_strv_contains(desktop_editors, program);
}

/* An empty entry is the working directory. */
static bool
searches_a_project(const Request *request, const char *folders)
{
    g_auto(GStrv) entries = g_strsplit_set(folders, ":;", -1);
    for (char **entry = entries; *folders != '\0' && *entry != NULL; entry++) {
        g_autoptr(Trace) trace = g_path_is_absolute(*entry) ? path_trace(*entry) : NULL;
        if (trace == NULL || exposure_taints(request->exposure, trace))
            return true;
    }
    return false;
}

/* Why @value stays out, or NULL. An agent has the Account's credential, and reads these itself. */
static const char *
find_objection(const Request *request, VariableKind kind, const char *value)
{
    const Agent *agent = request->agent;
    if (values_hold_secret(value, strlen(value)) ||
        (kind == KIND_JAVA_OPTIONS &&
         g_regex_match_simple(secret_property, value, G_REGEX_CASELESS | G_REGEX_RAW, 0)))
        return "its value looks secret";
    if (kind == KIND_JAVA_OPTIONS && strcasestr(value, "proxyHost") != NULL)
        return "it names a proxy, which a Jail cannot reach and does not need";
    if (kind == KIND_NODE_OPTIONS && agent != NULL &&
        !g_regex_match_simple(plain_node_options, value, G_REGEX_RAW, 0))
        return "it has an option that could run code in the agent, or reroute it";
    if (agent != NULL && (kind == KIND_LIBRARIES || (kind == KIND_MODULES && agent->is_defined)) &&
        searches_a_project(request, value))
        return "by a relative, empty or project's folder in it, a project could run code in the agent";
    return NULL;
}

/* The value that the exported @pair, of that @kind, would have inside; or NULL. The caller owns it.
 */
static char *
value_inside(const char *pair, VariableKind kind)
{
    const char *sign = strchr(pair, '=');
    if (sign == NULL || kind == KIND_UNLISTED ||
        (kind == KIND_PROGRAM && is_desktop_editor(sign + 1)))
        return NULL;

    /* If make has started slop, its job server stays outside. */
    GString *value = g_string_new(sign + 1);
    const char *start = strstr(value->str, " --jobserver-");
    if (start != NULL)
        g_string_erase(value, start - value->str, (gssize)strcspn(start + 1, " ") + 1);
    return g_string_free(value, FALSE);
}

void
exported_copy(Policy *policy, const Request *request)
{
    for (char **pair = environ; !request_is_bare(request) && *pair != NULL; pair++) {
        g_autofree char *name = variable_name(*pair);
        VariableKind kind = kind_of(name);
        g_autofree char *value = value_inside(*pair, kind);
        if (value != NULL && find_objection(request, kind, value) == NULL)
            policy_set_variable(policy, name, value);
    }
}

static bool
jail_has(const GPtrArray *plan, const char *path, bool to_write, int links)
{
    const Step *step = links < LINKS_MAX ? steps_find_holder(plan, path) : NULL;
    if (step == NULL)
        return false;

    const char *rest = path + strlen(step->target);
    if (step->kind == STEP_LINK) {
        g_autofree char *folder = g_path_get_dirname(step->target);
        g_autofree char *text = g_strconcat(step->source, rest, NULL);
        g_autofree char *target = g_canonicalize_filename(text, folder);
        return jail_has(plan, target, to_write, links + 1);
    }
    if (step_is_mount(step)) {
        g_autofree char *real = path_real(path);
        return g_str_equal(real, path) ? step->kind == STEP_WRITE || !to_write
                                       : jail_has(plan, real, to_write, links + 1);
    }
    return !to_write && (*rest == '\0' || step->kind == STEP_PROC);
}

/* Paths stand in lists, and in options such as -I/x and --sysroot=/x. NULL if the Jail has all. */
static char *
warn_of_paths(const char *name, const char *value, bool to_write, const GPtrArray *plan)
{
    g_auto(GStrv) words =
        g_strsplit_set(value,
                       to_write                                       ? ""
                       : *value == '/' && strstr(value, " -") == NULL ? ":;"
                                                                      : ":;=, \t\"'",
                       -1);
    g_autoptr(GString) options = g_string_new(NULL);
    for (char **word = words; *word != NULL; word++) {
        const char *start =
            *word + (**word == '-' ? strspn(*word, "-" G_CSET_A_2_Z G_CSET_a_2_z) : 0);
        g_autofree char *path = *start == '/' ? g_canonicalize_filename(start, "/") : NULL;
        if (path == NULL || strlen(path) == 1 || (!to_write && access(path, F_OK) < 0) ||
            jail_has(plan, path, to_write, 0))
            continue;
        g_autofree char *quoted = say_as_word(path);
        g_string_append_printf(options, " %s %s", to_write ? "--rw" : "--ro", quoted);
    }

    if (options->len == 0)
        return NULL;
    return g_strdup_printf(
        "%s names a path that the Jail %s. To change that, run slop grant, or launch, with%s", name,
        to_write ? "cannot write to, or not for good" : "does not have", options->str);
}

GStrv
exported_list_warnings(const Request *request, GHashTable *chosen, const GPtrArray *plan)
{
    g_autoptr(GStrvBuilder) warnings = g_strv_builder_new();
    for (char **pair = environ; !request_is_bare(request) && *pair != NULL; pair++) {
        g_autofree char *name = variable_name(*pair);
        VariableKind kind = kind_of(name);
        g_autofree char *value = value_inside(*pair, kind);
        if (value == NULL || g_hash_table_contains(chosen, name))
            continue;

        const char *objection = find_objection(request, kind, value);
        g_autofree char *warning =
            objection != NULL ? g_strdup_printf("%s is left out: %s. To pass it, launch with -e %s",
                                                name, objection, name)
                              : warn_of_paths(name, value, kind == KIND_OUTPUT, plan);
        if (warning != NULL)
            g_strv_builder_add(warnings, warning);
    }
    return g_strv_builder_end(warnings);
}
