#include "launcher/cli/call.h"

#include <string.h>

#define DURATION_DIGITS_MAX 6
#define DURATION_LENGTH_MAX 32

int
call_misuse(GError **error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_propagate_error(error, g_error_new_valist(SLOP_ERROR, ERROR_MISUSE, format, values));
    va_end(values);
    return -1;
}

const char *
call_account(const Call *call, GError **error)
{
    g_autoptr(GError) flaw = NULL;
    if (account_check_name(call->words[0] != NULL ? call->words[0] : "", &flaw))
        return call->words[0];
    call_misuse(error, "%s", flaw->message);
    return NULL;
}

bool
call_duration(const Call *call, Option option, gint64 *seconds, GError **error)
{
    static const char units[] = "smhdw";
    static const int lengths[] = {1, 60, 3600, 86400, 7 * 86400};
    const char *text = options_get(call->options, option);
    *seconds = 0;
    if (text == NULL)
        return true;

    const char *rest = strlen(text) <= DURATION_LENGTH_MAX ? text : "?";
    for (size_t digits; (digits = strspn(rest, G_CSET_DIGITS)) > 0 && digits <= DURATION_DIGITS_MAX;
         rest += digits + 1) {
        const char *unit = rest[digits] != '\0' ? strchr(units, rest[digits]) : NULL;
        if (unit == NULL)
            break;
        *seconds += g_ascii_strtoll(rest, NULL, 10) * lengths[unit - units];
    }
    if (*rest == '\0' && *seconds > 0)
        return true;
    return fail_as(ERROR_MISUSE, error, "%s takes a time such as 90s, 30m, 1h, 2d or 1h30m.",
                   options_name(option));
}

Message *
call_broker(const Call *call, GError **error, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    json_t *body = json_vpack_ex(NULL, 0, format, values);
    va_end(values);
    return broker_ask_json(&call->places->broker, body, error);
}

Project *
call_project(const Call *call, GError **error)
{
    g_autofree char *spelled = g_get_current_dir();
    g_autofree char *cwd = path_real(spelled);
    return project_find(cwd, call->places->real_home, error);
}

void
call_list(const Call *call, const json_t *rows, const Column *columns)
{
    if (options_has(call->options, OPTION_JSON))
        say_json(rows);
    else
        say_table(rows, columns);
}

Request *
call_request(const Call *call, GError **error)
{
    return request_new(call->places, call->options, NULL, call->trust, error);
}

Request *
call_request_as(const Call *call, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    Request *request = request_new(call->places, call->options, as, call->trust, error);
    if (request != NULL && SETTING(request->settings, filesystem.scanner) != NULL)
        broker_set_dry(false); /* its Jail needs the runtime directory */
    return request;
}

Session *
call_session(const Call *call, Request *request, GError **error)
{
    const char *as = options_get(call->options, OPTION_AS);
    const char *name = as != NULL ? as : SETTING(request->settings, agent.name);
    request->agent = name != NULL ? settings_find_agent(request->settings, name, error) : agents[0];
    return request->agent != NULL && request_complete(request, true, error)
               ? session_new(request, error)
               : NULL;
}
