#include "launcher/policy/git/equip.h"

#include "jail/policy/git/inside.h"
#include "jail/policy/launch-dir.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/git/conditions.h"
#include "launcher/policy/git/copy.h"
#include "launcher/policy/git/credentials.h"
#include "launcher/policy/tools/tools.h"

#define SIGNER_PATH POLICY_LIBEXEC_PATH "/git-" /* and the real program's name */

// clang-format off
/* A masked file stays in `git status`, but is not added, stashed or cleaned. The guard keeps it out
 * of the index for any other git. No hard link leads out of a git directory, which is a mount. */
static const char wrapper[] =
    "masked=" LAUNCH_DIR_INSIDE LAUNCH_DIR_IGNORE " both=/run/slop/git-ignore.$$\n"
    "case \" $* \" in *' clone '*--local\\ * | *' clone '*-l\\ *)\n"
    "    for word; do\n"
    "        shift; set -- \"$@\" \"$word\"\n"
    "        [ \"$word\" != clone ] || [ \"$seen\" ] || { seen=1; set -- \"$@\" --no-hardlinks; }\n"
    "    done\n"
    "esac\n"
    "[ -s $masked ] && for word; do\n"
    "    case $word in add | stage | stash | clean)\n"
    "        own=$(\"$git\" config --path core.excludesFile) ||\n"
    "            own=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore\n"
    "        for list in \"$own\" $masked; do\n"
    "            [ -f \"$list\" ] && while IFS= read -r line || [ \"$line\" ]; do\n"
    "                printf '%s\\n' \"$line\"\n"
    "            done <\"$list\"\n"
    "        done >$both\n"
    "        exec \"$git\" -c core.excludesFile=$both \"$@\"\n"
    "    esac\n"
    "done\n"
    "exec \"$git\" \"$@\"\n";

/* git runs this whenever it would sign. If the real program cannot, git gets an empty signature,
 * which it leaves out. git hides what this prints, so it writes to git's own stream. */
static const char signer[] =
    "#!/bin/sh\n"
    "real=${0##*/git-}\n"
    "case \" $* \" in\n"
    "*' -Y sign '*)\n"
    "    $real \"$@\" </dev/null && exit\n"
    "    for file; do :; done; : >\"$file.sig\" ;;\n"
    "*' -bsau '*)\n"
    "    $real \"$@\" && exit\n"
    "    while read -r line; do :; done; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2 ;;\n"
    "*) exec $real \"$@\"\n"
    "esac\n"
    ": >" GIT_UNSIGNED_PATH "\n"
    "echo \"[slop] This is NOT SIGNED, since the user's key stays outside the Jail. " GIT_UNSIGNED_ADVICE "\" >>/proc/$PPID/fd/2\n"
    "exit 0\n";

static const char missing[] =
    "#!/bin/sh\n"
    "case $0$1 in\n"
    GIT_WITHHELD_PATH "/*) echo \"[slop] BLOCKED: the user's git has settings for this repository, such as an address, that no repository called for when the launch began. Ask the user to launch again, in this one.\" ;;\n"
    "$0--secret) echo \"[slop] BLOCKED: this command or pattern in the user's git config seems to hold a secret, so it stays outside the Jail. Ask the user to run it, or to move the secret out of it.\" ;;\n"
    "*) printf '[slop] BLOCKED: the git hook %s lies outside the Jail, and a Jail could have chosen or written it. Ask the user to add its folder with --ro.\\n' \"$0\"\n"
    "esac >&2\n"
    "exit 1\n";
// clang-format on

static void
add_wrapper(Policy *policy, const GitSettings *settings)
{
    g_autofree char *git = g_shell_quote(settings->program);
    g_autofree char *script = g_strconcat("#!/bin/sh\ngit=", git, " seen=\n", wrapper, NULL);
    link_list_add(policy->texts, POLICY_BIN_PATH "/git", script);
}

static void
tell_guard(Policy *policy, const Session *session, const GitSettings *git)
{
    for (unsigned i = 0; i < git->users->len; i++) {
        const GitFile *file = git->users->pdata[i];
        if (g_path_is_absolute(file->path))
            g_ptr_array_add(policy->guard.git_configs, g_strdup(file->path));
        for (unsigned j = 0; j < file->scripts->len; j++)
            g_ptr_array_add(policy->guard.git_scripts, g_strdup(file->scripts->pdata[j]));
    }
    if (policy->guard.project != NULL)
        policy->guard.git_layer = g_build_filename(session->state->directory, "git", NULL);
}

static void
add_signers(Policy *policy, GString *config)
{
    static char *const signers[][2] = {
        {"openpgp", SIGNER_PATH "gpg"},
        {"x509", SIGNER_PATH "gpgsm"},
        {"ssh", SIGNER_PATH "ssh-keygen"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signers); i++) {
        git_config_append(config, &(GitEntry){"gpg", signers[i][0], "program", signers[i][1]});
        link_list_add(policy->texts, signers[i][1], signer);
    }
}

/* A repository's own folder of hooks would outrank the @global one. */
static void
add_withheld(Copying *copying, GString *global, GString *overrides)
{
    Policy *policy = copying->named.toolchain.policy;
    g_string_append(global, copying->withheld->str);
    g_string_append(overrides, copying->withheld->str);
    link_list_add(policy->texts, GIT_WITHHELD_PATH "/config",
                  "[core]\n\thooksPath = " GIT_WITHHELD_PATH "\n");
    link_list_add(policy->links, GIT_WITHHELD_PATH "/prepare-commit-msg", GIT_MISSING_PATH);
    link_list_add(policy->links, GIT_WITHHELD_PATH "/pre-push", GIT_MISSING_PATH);
    copying->names_missing = true;
}

static void
copy_to(Copying *copying, const GitFile *file, const char *target)
{
    g_autoptr(GString) text = g_string_new(NULL);
    git_copy_append(copying, file, text);
    if (text->len > 0)
        link_list_add(copying->named.texts, target, text->str);
}

static void
copy_system(Copying *copying)
{
    const GitSettings *settings = copying->named.settings;
    Policy *policy = copying->named.toolchain.policy;
    copy_to(copying, settings->system, "/etc/gitconfig");
    if (settings->installations != NULL)
        copy_to(copying, settings->installations, settings->installations->path);
    else if (settings->system == NULL || !g_str_equal(settings->system->path, "/etc/gitconfig"))
        policy->environment =
            g_environ_setenv(policy->environment, "GIT_CONFIG_SYSTEM", "/etc/gitconfig", FALSE);
}

static void
copy_lists(Copying *copying, const char *folder)
{
    static const char *const lists[] = {"ignore", "attributes"};
    const GitSettings *settings = copying->named.settings;
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autofree char *path = g_build_filename(settings->folder, lists[i], NULL);
        g_autofree char *target = g_build_filename(folder, lists[i], NULL);
        git_named_copy(&copying->named, path, target);
    }
}

static void
bring_templates(Copying *copying)
{
    GStrv environment = copying->named.toolchain.policy->environment;
    GitEntry entry = {"init", NULL, "templatedir",
                      (char *)g_environ_getenv(environment, "GIT_TEMPLATE_DIR")};
    if (g_strcmp0(entry.value, g_getenv("GIT_TEMPLATE_DIR")) == 0) /* not a project's choice */
        git_named_bring(&copying->named, &(GitFile){0}, &entry, copying->named.toolchain.project);
}

static void
copy_repository(Copying *copying, unsigned index, GString *overrides)
{
    Policy *policy = copying->named.toolchain.policy;
    const GitRepository *repository =
        &g_array_index(copying->named.settings->repositories, GitRepository, index);
    g_autoptr(GString) own = g_string_new(NULL);
    if (git_copy_repository(copying, repository, own))
        add_signers(policy, own);
    if (own->len == 0)
        return;

    g_autofree char *path = g_strdup_printf(GIT_OVERRIDES_PATH "-%u", index);
    link_list_add(policy->texts, path, own->str);
    for (int is_below = 0; is_below <= 1; is_below++) {
        g_autofree char *condition = git_condition_for(repository->directory, is_below);
        git_config_append(overrides, &(GitEntry){"includeIf", condition, "path", path});
    }
}

/* It is one variable, since some agents drop each that has KEY in its name. */
static void
add_overrides(Policy *policy, const GString *overrides)
{
    const char *given = g_environ_getenv(policy->environment, "GIT_CONFIG_PARAMETERS");
    g_autofree char *parameters = g_strconcat("'include.path=" GIT_OVERRIDES_PATH "'",
                                              given != NULL ? " " : NULL, given, NULL);
    link_list_add(policy->texts, GIT_OVERRIDES_PATH, overrides->str);
    policy_set_variable(policy, "GIT_CONFIG_PARAMETERS", parameters);
}

/* The guard says what any other repository lacks; see jail/guard/git/needs.h. */
static void
list_handled(Policy *policy, const GitSettings *settings)
{
    g_autoptr(GString) paths = g_string_new(NULL);
    for (unsigned i = 0; i < settings->repositories->len; i++) {
        const GitFile *config = g_array_index(settings->repositories, GitRepository, i).config;
        if (config != NULL && config->entries->len > 0)
            g_string_append_printf(paths, "\n%s\n", config->path);
    }
    if (paths->len > 0)
        link_list_add(policy->texts, GIT_HANDLED_PATH, paths->str);
}

static void
copy_all(Copying *copying, bool has_real_home)
{
    const GitSettings *settings = copying->named.settings;
    Policy *policy = copying->named.toolchain.policy;
    g_autofree char *folder = g_build_filename(policy->home, ".config", "git", NULL);
    g_autofree char *xdg_path = g_build_filename(folder, "config", NULL);
    g_autoptr(GString) xdg = g_string_new(NULL);
    g_autoptr(GString) global = g_string_new(NULL);
    g_autoptr(GString) overrides = g_string_new(NULL);
    copy_system(copying);
    git_copy_append(copying, settings->xdg, xdg);
    copy_lists(copying, folder);
    bring_templates(copying);
    git_copy_append(copying, settings->global, global);
    git_copy_append(copying, settings->environment, overrides);
    for (unsigned i = 0; i < settings->repositories->len; i++)
        copy_repository(copying, i, overrides);

    /* Once there is a ~/.gitconfig, `git config --global` reads nothing else. */
    bool has_only_xdg =
        global->len == 0 && xdg->len > 0 && git_named_has_room(&copying->named, xdg_path);
    GString *last = has_only_xdg ? xdg : global;
    if (copying->signs)
        add_signers(policy, has_real_home ? overrides : last);
    if (copying->withheld->len > 0)
        add_withheld(copying, last, overrides);
    if (xdg->len > 0)
        link_list_add(copying->named.texts, xdg_path, xdg->str);
    if (overrides->len > 0)
        add_overrides(policy, overrides);
    g_autofree char *path = g_build_filename(policy->home, ".gitconfig", NULL);
    if (global->len > 0)
        link_list_add(policy->texts, path, global->str);
    if (git_named_finish(&copying->named) || copying->names_missing)
        link_list_add(policy->texts, GIT_MISSING_PATH, missing);
}

void
git_equip(Policy *policy, const Request *request, const Session *session, const GitSettings *git)
{
    if (git->program != NULL && tools_permit(request->settings, "git"))
        add_wrapper(policy, git);
    tell_guard(policy, session, git);
    list_handled(policy, git);

    g_autoptr(GPtrArray) texts = link_list_new();
    g_autoptr(GPtrArray) hooks = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GString) withheld = g_string_new(NULL);
    Named named = {git, {policy, request->exposure, request->project->root}, texts, hooks};
    copy_all(&(Copying){named, places, withheld}, home_is_writable(request));
}
