#include "launcher/policy/tools/tools.h"

#include <string.h>

#include "launcher/policy/environment.h"
#include "launcher/policy/files/installed.h"

/* A name for PATH, or an absolute path. The caller owns it. */
static char *
agents_binary(const Request *request, const Session *session, GError **error)
{
    Template values = session_template(request, session);
    const char *typed = SETTING(request->settings, as_agent.binary);
    if (typed == NULL || strchr(typed, '/') == NULL)
        return g_strdup(typed != NULL ? typed : request->agent->name);
    return template_fill_path(&values, typed, request->project->root, error);
}

/* Installers put agents in ~/.local/bin, which a shell may not have on PATH yet. */
static char *
find_installed(const Request *request, const char *binary)
{
    if (g_path_is_absolute(binary))
        return toolchain_find_named(request->exposure, binary);
    g_autofree char *local = g_build_filename(request->places->home, ".local", "bin", NULL);
    g_autofree char *search = g_strconcat(toolchain_search_path(), ":", local, NULL);
    return toolchain_find(request->exposure, binary, search);
}

char *
command_find_agent(const Request *request, const Session *session)
{
    g_autofree char *binary = agents_binary(request, session, NULL);
    return binary != NULL ? find_installed(request, binary) : NULL;
}

char *
command_find_mise(const Request *request, const Session *session)
{
    g_autofree char *agent = command_find_agent(request, session);
    g_auto(GStrv) interpreters =
        agent != NULL ? toolchain_find_interpreters(request->exposure, agent) : NULL;
    for (char **next = interpreters, *program = agent; program != NULL; program = *next++) {
        g_autofree char *real = path_real(program);
        if (g_str_has_suffix(real, "/mise"))
            return g_steal_pointer(&real);
    }
    return NULL;
}

/* The project's own copy needs no mount, and runs only in the project's Jail. */
static char *
find_in_project(const Request *request, const char *binary, GError **error)
{
    g_autofree char *found = g_find_program_in_path(binary);
    g_autofree char *real = found != NULL ? path_real(found) : NULL;
    bool is_slop = real != NULL && g_str_has_suffix(real, "/slop");
    bool is_own = real != NULL && !is_slop && path_is_within(real, request->project->root);
    if (is_own && !tools_are_limited(request->settings))
        return g_steal_pointer(&real);
    if (is_own)
        return fail_null(
            error,
            "%s lies in the project, where nothing is executable under tools.only. Install it elsewhere, or use another profile.",
            real);

    const char *install = request->agent != NULL ? request->agent->install_command : NULL;
    fail_as(ERROR_NOT_FOUND, error, "%s %s. Install it%s%s", found != NULL ? found : binary,
            is_slop         ? "is a link to slop, and the agent itself is not on PATH"
            : found != NULL ? "is not used, since another project's Jail could have written it"
            : g_path_is_absolute(binary) ? "is no program"
                                         : "is not on PATH",
            install != NULL ? ": " : ", or correct its binary under agents.",
            install != NULL ? install : "");
    return NULL;
}

bool
command_is_slop(const char *name)
{
    g_autofree char *first = g_find_program_in_path(name);
    g_autofree char *real = first != NULL ? path_real(first) : NULL;
    return real != NULL && g_str_has_suffix(real, "/slop");
}

/* For `slop status`, and with nesting for more. Returns its path, which the caller owns. */
static char *
grant_slop(const Toolchain *toolchain, const Places *places, const char *bubblewrap)
{
    char *slop = g_build_filename(places->bin, "slop", NULL);
    toolchain_grant(toolchain, slop);
    g_autofree char *on_path = g_find_program_in_path("slop");
    if (on_path == NULL)
        tools_put_on_path(toolchain->policy, "slop", slop);
    if (toolchain->policy->may_nest) {
        toolchain_grant(toolchain, places->libexec);
        toolchain_grant_program(toolchain, bubblewrap);
    }
    return slop;
}

/* An agent that unpacks a library and loads it cannot where nothing writable is executable. So it
 * does that once for each version, in a side jail, and its Jails get the folder read-only. */
static void
grant_unpacked(Policy *policy, const Request *request, const char *agent)
{
    struct stat status;
    if (!policy->programs.is_closed || request->agent->unpack_variable == NULL ||
        stat(agent, &status) < 0)
        return;
    g_autofree char *spelled = g_strdup_printf(
        "%s/%s/unpacked/%ju-%jd-%jd", request->places->state_home, request->agent->name,
        (uintmax_t)status.st_ino, (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    g_autofree char *folder = path_real(spelled);
    policy_grant(policy, GRANT_SHOW, folder, UNPACKED_PATH);
    policy_set_variable(policy, request->agent->unpack_variable, UNPACKED_PATH);
}

bool
command_compose(Policy *policy, const Request *request, const Session *session, bool is_agent,
                const char *bubblewrap, GError **error)
{
    Toolchain toolchain = {policy, request->exposure, request->project->root};
    toolchain_grant_path(&toolchain);
    managers_compose(&toolchain, request);
    toolchain_grant_program(&toolchain, environment_shell(request->settings));
    g_autofree char *slop = grant_slop(&toolchain, request->places, bubblewrap);

    g_autofree char *binary =
        request->agent != NULL ? agents_binary(request, session, error) : NULL;
    if (request->agent != NULL && binary == NULL)
        return false;
    g_autofree char *agent = binary != NULL ? find_installed(request, binary) : NULL;
    if (agent != NULL) {
        toolchain_grant_program(&toolchain, agent);
        /* An agent that starts itself by name would meet a link to slop, or nothing. With nesting,
         * such a link is what makes the narrower Jail. */
        if (!policy->may_nest && command_is_slop(request->agent->name))
            tools_put_on_path(policy, request->agent->name, agent);
    }

    const char *name = policy->arguments[0];
    if (is_agent) {
        policy->program = agent != NULL ? g_strdup(agent) : find_in_project(request, binary, error);
    } else {
        g_autofree char *path =
            strchr(name, '/') != NULL
                ? g_canonicalize_filename(name, policy->directory)
                : toolchain_find(request->exposure, name, toolchain_search_path());
        if (path != NULL)
            toolchain_grant_program(&toolchain, path);
        policy->program = g_strdup(name);
    }
    if (policy->program == NULL ||
        !tools_compose(&toolchain, request, (const char *[]){slop, agent, NULL}, error))
        return false;
    if (agent != NULL)
        grant_unpacked(policy, request, agent);
    return true;
}
