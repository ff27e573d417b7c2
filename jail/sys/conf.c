#include "jail/sys/conf.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

void
conf_add(GString *conf, const char *key, const char *value)
{
    if (value != NULL)
        g_string_append_len(g_string_append_c(g_string_append(conf, key), '='), value,
                            (gssize)strlen(value) + 1);
}

void
conf_add_number(GString *conf, const char *key, unsigned value)
{
    g_string_append_printf(conf, "%s=%u%c", key, value, '\0');
}

void
conf_add_flag(GString *conf, const char *key, bool is_on)
{
    conf_add(conf, key, is_on ? "" : NULL);
}

void
conf_add_all(GString *conf, const char *key, const GPtrArray *values)
{
    for (unsigned i = 0; i < values->len; i++)
        conf_add(conf, key, values->pdata[i]);
}

GString *
conf_read(int fd)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    char buffer[4096];
    ssize_t count;
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(conf, buffer, count);
    return count == 0 ? g_steal_pointer(&conf) : NULL;
}

const GString *
conf_receive(const char *required)
{
    const GString *conf = isatty(STDIN_FILENO) ? NULL : conf_read(STDIN_FILENO);
    if (conf != NULL && conf_get(conf, required) != NULL)
        return conf;
    dprintf(STDERR_FILENO, "%s is started by slop.\n", program_invocation_short_name);
    _exit(2);
}

unsigned
conf_to_number(const char *value)
{
    return value != NULL ? (unsigned)g_ascii_strtoull(value, NULL, 10) : 0;
}
