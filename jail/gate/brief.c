#include "jail/gate/brief.h"

#include <string.h>
#include <unistd.h>

void
brief_add(GString *brief, const char *key, const char *value)
{
    if (value != NULL)
        g_string_append_printf(brief, "%s=%s%c", key, value, '\0');
}

void
brief_add_number(GString *brief, const char *key, unsigned value)
{
    g_string_append_printf(brief, "%s=%u%c", key, value, '\0');
}

GString *
brief_read(int fd)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    char buffer[4096];
    ssize_t count;
    while ((count = read(fd, buffer, sizeof buffer)) > 0)
        g_string_append_len(brief, buffer, count);
    return count == 0 ? g_steal_pointer(&brief) : NULL;
}

const char *
brief_next(const GString *brief, const char *key, const char *previous)
{
    size_t length = strlen(key);
    for (const char *entry = previous != NULL ? previous + strlen(previous) + 1 : brief->str;
         entry < brief->str + brief->len; entry += strlen(entry) + 1)
        if (strncmp(entry, key, length) == 0 && entry[length] == '=')
            return entry + length + 1;
    return NULL;
}
