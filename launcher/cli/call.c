#include "launcher/cli/call.h"

#include "accounts/account.h"
#include "broker/client.h"
#include "broker/runtime.h"
#include "jail/policy/launch-dir.h"
#include "launcher/cli/trust.h"
#include "launcher/host/error.h"

const char *
call_account(const Call *call, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    if (account_check_name(call->words[0] != NULL ? call->words[0] : "", &flaw))
        return call->words[0];
    g_set_error_literal(error, LAUNCHER_ERROR, ERROR_MISUSE, flaw->message);
    return NULL;
}

void
call_list(const Call *call, const json_t *rows, const Column *columns)
{
    if (options_has(call->options, OPTION_JSON))
        say_json(rows);
    else
        say_table(rows, columns);
}

const Agent *
call_find_agent(const Call *call, const char *name, GError **error)
{
    g_auto(GStrv) launched = agent_list_stateful(call->places->state);
    if (agent_find(name) != NULL)
        return agent_find(name);
    if (g_strv_contains((const char *const *)launched + 1, name))
        return agent_define(name);

    g_autoptr(Settings) settings =
        settings_load_here(call->places, call->options, trust_prompt(false), error);
    return settings != NULL ? settings_find_agent(settings, name, error) : NULL;
}

const Agent *
call_agent(const Call *call, const Settings *settings, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    const char *name = as != NULL ? as : SETTING(settings, agent.name);
    return name != NULL ? settings_find_agent(settings, name, error) : &agents[0];
}

Session *
call_session(Request *request, const Agent *agent, GError **error)
{
    request->agent = agent;
    return request_complete(request, true, error) ? session_new(request, error) : NULL;
}

char *
call_find_launch_dirs(const Call *call, GError **error)
{
    g_autoptr(Message) reply =
        broker_ask_json(&call->places->broker, json_pack("{ss}", "op", "status"), error);
    g_autofree char *runtime =
        reply != NULL ? wire_path_get(json_object_get(reply->body, "runtime")) : NULL;
    return runtime != NULL ? g_build_filename(runtime, RUNTIME_LAUNCH_DIRS, NULL) : NULL;
}

GStrv
call_list_launch_dirs(const Call *call, GError **error)
{
    g_autofree char *folder = call_find_launch_dirs(call, error);
    return folder != NULL ? launch_dir_list(folder) : NULL;
}
