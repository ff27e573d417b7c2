#include "jail/start/init-conf.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/plan.h"
#include "jail/sys/spawn.h"

/* The refusal is named apart, since it is also mounted elsewhere. */
static void
add_executables(GString *conf, const Policy *policy, const GPtrArray *plan)
{
    const char *const own[] = {PLAN_INIT_PATH, POLICY_BIN_PATH, POLICY_LIBEXEC_PATH,
                               POLICY_BLOCKED_PATH};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
        conf_add(conf, INIT_CONF_EXECUTABLE, own[i]);
    conf_add_all(conf, INIT_CONF_EXECUTABLE, policy->programs.allowed);
    for (unsigned i = 0; i < plan->len; i++)
        if (((const Step *)plan->pdata[i])->kind == STEP_LOADER)
            conf_add(conf, INIT_CONF_EXECUTABLE, ((const Step *)plan->pdata[i])->target);
}

static bool
is_replaced(const char *variable, const GPtrArray *variables)
{
    for (unsigned i = 0; variables != NULL && i < variables->len; i++) {
        const Secret *other = variables->pdata[i];
        if (strncmp((const char *)other->bytes, variable, strcspn(variable, "=") + 1) == 0)
            return true;
    }
    return false;
}

/* Straight from guarded memory. Without a @name, the secret has its own. */
static bool
append_variable(int fd, const char *name, const Secret *secret)
{
    return lseek(fd, 0, SEEK_END) >= 0 && dprintf(fd, INIT_CONF_VARIABLE "=") > 0 &&
           (name == NULL || dprintf(fd, "%s=", name) > 0) && secret_write(secret, fd) &&
           write(fd, "", 1) == 1;
}

int
init_conf_write(const Policy *policy, const GPtrArray *plan, const GPtrArray *variables,
                GError **error)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    conf_add(conf, INIT_CONF_PROGRAM, policy->program);
    conf_add(conf, INIT_CONF_DIRECTORY, policy->directory);
    for (char **argument = policy->arguments; *argument != NULL; argument++)
        conf_add(conf, INIT_CONF_ARGUMENT, *argument);
    for (char **variable = policy->environment; *variable != NULL; variable++)
        if (!is_replaced(*variable, variables))
            conf_add(conf, INIT_CONF_VARIABLE, *variable);
    for (unsigned i = 0; i < policy->presets->len; i++) {
        const Preset *preset = policy->presets->pdata[i];
        conf_add(conf, INIT_CONF_PRESET_FILE, preset->file);
        conf_add(conf, INIT_CONF_PRESET_JSON, preset->json);
    }
    for (unsigned i = 0; i < policy->persistent_links->len; i++) {
        const Link *link = policy->persistent_links->pdata[i];
        conf_add(conf, INIT_CONF_LINK_PATH, link->path);
        conf_add(conf, INIT_CONF_LINK_TEXT, link->text);
    }
    if (policy->programs.is_closed)
        add_executables(conf, policy, plan);

    g_autofd int fd = helper_memory_file(conf->str, conf->len, error);
    if (fd < 0)
        return -1;
    bool written =
        policy->secret == NULL || append_variable(fd, policy->secret_variable, policy->secret);
    for (unsigned i = 0; written && variables != NULL && i < variables->len; i++)
        written = append_variable(fd, NULL, variables->pdata[i]);
    if (!written)
        fail_with(error, "cannot hand over the credential: %m");
    return written ? g_steal_fd(&fd) : -1;
}
