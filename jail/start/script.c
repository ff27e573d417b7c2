#include "jail/start/script.h"

#include <string.h>
#include <unistd.h>

#include "jail/init/start.h"
#include "jail/policy/plan.h"
#include "jail/sys/error.h"
#include "jail/sys/spawn.h"

static void
add(GString *script, char tag, const char *text)
{
    g_string_append_c(script, tag);
    g_string_append_len(script, text, (gssize)strlen(text) + 1);
}

/* The refusal is named apart, since it is also mounted elsewhere. */
static void
add_executables(GString *script, const Policy *policy, const GPtrArray *plan)
{
    const char *const own[] = {PLAN_INIT_PATH, POLICY_BIN_PATH, POLICY_LIBEXEC_PATH,
                               POLICY_BLOCKED_PATH};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        add(script, SCRIPT_EXECUTABLE, own[i]);
    for (unsigned i = 0; i < policy->programs.allowed->len; i++)
        add(script, SCRIPT_EXECUTABLE, policy->programs.allowed->pdata[i]);
    for (unsigned i = 0; i < plan->len; i++)
        if (((const Step *)plan->pdata[i])->kind == STEP_LOADER)
            add(script, SCRIPT_EXECUTABLE, ((const Step *)plan->pdata[i])->target);
}

int
script_write(const Policy *policy, const GPtrArray *plan, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    add(script, SCRIPT_PROGRAM, policy->program);
    add(script, SCRIPT_DIRECTORY, policy->directory);
    for (char **argument = policy->arguments; *argument != NULL; argument++)
        add(script, SCRIPT_ARGUMENT, *argument);
    for (char **variable = policy->environment; *variable != NULL; variable++)
        add(script, SCRIPT_VARIABLE, *variable);
    for (unsigned i = 0; i < policy->presets->len; i++) {
        const Preset *preset = policy->presets->pdata[i];
        add(script, SCRIPT_PRESET_FILE, preset->file);
        add(script, SCRIPT_PRESET_JSON, preset->json);
    }
    for (unsigned i = 0; i < policy->persistent_links->len; i++) {
        const Link *link = policy->persistent_links->pdata[i];
        add(script, SCRIPT_LINK_PATH, link->path);
        add(script, SCRIPT_LINK_TEXT, link->text);
    }
    if (policy->programs.is_closed)
        add_executables(script, policy, plan);
    if (policy->secret != NULL)
        g_string_append_printf(script, "%c%s=", SCRIPT_VARIABLE, policy->secret_variable);

    g_autofd int fd = helper_memory_file(script->str, script->len, error);
    if (fd < 0)
        return -1;

    /* The value goes straight from guarded memory. */
    if (policy->secret != NULL && (lseek(fd, 0, SEEK_END) < 0 ||
                                   !secret_write(policy->secret, fd) || write(fd, "", 1) != 1)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot hand over the credential: %m");
        return -1;
    }
    for (unsigned i = 0; i < policy->more_secrets->len; i++) {
        if (lseek(fd, 0, SEEK_END) < 0 || write(fd, &(char){SCRIPT_VARIABLE}, 1) != 1 ||
            !secret_write(policy->more_secrets->pdata[i], fd) || write(fd, "", 1) != 1) {
            g_set_error(error, JAIL_ERROR, 0, "cannot hand over a variable: %m");
            return -1;
        }
    }
    return g_steal_fd(&fd);
}
