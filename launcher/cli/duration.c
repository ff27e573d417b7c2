#include "launcher/cli/duration.h"

#include <string.h>

#include "launcher/host/error.h"

#define DIGITS_MAX 6
#define LENGTH_MAX 32

gint64
duration_parse(const char *option, const char *text, GError **error)
{
    static const char units[] = "smhdw";
    static const int seconds[] = {1, 60, 3600, 86400, 7 * 86400};

    gint64 total = 0;
    const char *rest = strlen(text) <= LENGTH_MAX ? text : "?";
    for (size_t digits; (digits = strspn(rest, G_CSET_DIGITS)) > 0 && digits <= DIGITS_MAX;
         rest += digits + 1) {
        const char *unit = rest[digits] != '\0' ? strchr(units, rest[digits]) : NULL;
        if (unit == NULL)
            break;
        total += g_ascii_strtoll(rest, NULL, 10) * seconds[unit - units];
    }
    if (*rest == '\0' && total > 0)
        return total;
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                "%s takes a time such as 90s, 30m, 1h, 2d or 1h30m.", option);
    return 0;
}
