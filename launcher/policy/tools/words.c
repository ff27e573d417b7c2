/* Words for an agent that reaches for what is not there. An agent that only sees "not found" tries
 * to install the thing. None of this is a protection. */
#include "launcher/policy/tools/tools.h"

#include <string.h>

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

static void
stand_in(Policy *policy, const char *name, const char *program)
{
    g_autofree char *path = g_build_filename(POLICY_BIN_PATH, name, NULL);
    link_list_add(policy->links, path, program);
}

void
words_refuse(Policy *policy, const char *name)
{
    stand_in(policy, name, POLICY_BLOCKED_PATH);
}

/* In a folder of programs that is made anew, a link costs less than one that bubblewrap makes. */
static void
refuse_in_place(Policy *policy, const char *name)
{
    g_autofree char *search =
        g_strconcat(":", g_environ_getenv(policy->environment, "PATH"), ":", NULL);
    g_autofree char *path = g_build_filename(USUAL_FOLDER, name, NULL);
    if (strstr(search, ":" USUAL_FOLDER ":") != NULL &&
        g_ptr_array_find_with_equal_func(policy->programs.folders, USUAL_FOLDER, g_str_equal, NULL))
        link_list_add(policy->programs.links, path, POLICY_BLOCKED_PATH);
    else
        words_refuse(policy, name);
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

void
words_compose(Policy *policy, const Settings *settings)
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
            stand_in(policy, file_commands[i], POLICY_LIBEXEC_PATH "/slop-explain");
        else
            refuse_in_place(policy, file_commands[i]);
    }
}
