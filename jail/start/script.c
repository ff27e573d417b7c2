#include "jail/start/script.h"

#include <string.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/plan.h"
#include "jail/sys/error.h"
#include "jail/sys/spawn.h"

/* The refusal is named apart, since it is also mounted elsewhere. */
static void
add_executables(GString *script, const Policy *policy, const GPtrArray *plan)
{
    const char *const own[] = {PLAN_INIT_PATH, POLICY_BIN_PATH, POLICY_LIBEXEC_PATH,
                               POLICY_BLOCKED_PATH};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        conf_add(script, INIT_CONF_EXECUTABLE, own[i]);
    for (unsigned i = 0; i < policy->programs.allowed->len; i++)
        conf_add(script, INIT_CONF_EXECUTABLE, policy->programs.allowed->pdata[i]);
    for (unsigned i = 0; i < plan->len; i++)
        if (((const Step *)plan->pdata[i])->kind == STEP_LOADER)
            conf_add(script, INIT_CONF_EXECUTABLE, ((const Step *)plan->pdata[i])->target);
}

int
script_write(const Policy *policy, const GPtrArray *plan, GError **error)
{
    g_autoptr(GString) script = g_string_new(NULL);
    conf_add(script, INIT_CONF_PROGRAM, policy->program);
    conf_add(script, INIT_CONF_DIRECTORY, policy->directory);
    for (char **argument = policy->arguments; *argument != NULL; argument++)
        conf_add(script, INIT_CONF_ARGUMENT, *argument);
    for (char **variable = policy->environment; *variable != NULL; variable++)
        conf_add(script, INIT_CONF_VARIABLE, *variable);
    for (unsigned i = 0; i < policy->presets->len; i++) {
        const Preset *preset = policy->presets->pdata[i];
        conf_add(script, INIT_CONF_PRESET_FILE, preset->file);
        conf_add(script, INIT_CONF_PRESET_JSON, preset->json);
    }
    for (unsigned i = 0; i < policy->persistent_links->len; i++) {
        const Link *link = policy->persistent_links->pdata[i];
        conf_add(script, INIT_CONF_LINK_PATH, link->path);
        conf_add(script, INIT_CONF_LINK_TEXT, link->text);
    }
    if (policy->programs.is_closed)
        add_executables(script, policy, plan);
    if (policy->secret != NULL)
        g_string_append_printf(script, INIT_CONF_VARIABLE "=%s=", policy->secret_variable);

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
        if (lseek(fd, 0, SEEK_END) < 0 ||
            write(fd, INIT_CONF_VARIABLE "=", sizeof INIT_CONF_VARIABLE) !=
                sizeof INIT_CONF_VARIABLE ||
            !secret_write(policy->more_secrets->pdata[i], fd) || write(fd, "", 1) != 1) {
            g_set_error(error, JAIL_ERROR, 0, "cannot hand over a variable: %m");
            return -1;
        }
    }
    return g_steal_fd(&fd);
}
