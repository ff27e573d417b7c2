#include "launcher/config/ports.h"

typedef struct {
    guint64 first;
    guint64 last;
} Range;

const PortPair *
ports_find(const GArray *ports, uint16_t port)
{
    for (unsigned i = 0; i < ports->len; i++)
        if (g_array_index(ports, PortPair, i).listened == port)
            return &g_array_index(ports, PortPair, i);
    return NULL;
}

static bool
add(GArray *ports, PortPair pair, GError **error)
{
    const PortPair *earlier = ports_find(ports, pair.listened);
    if (earlier != NULL && earlier->target != pair.target)
        return fail_as(ERROR_MISUSE, error, "port %u cannot lead to both %u and %u. Keep one.",
                       pair.listened, earlier->target, pair.target);
    if (earlier == NULL && ports->len == PORTS_MAX)
        return fail_as(ERROR_MISUSE, error,
                       "%d ports can be forwarded, and as many published. Narrow the ranges.",
                       PORTS_MAX);
    if (earlier == NULL)
        g_array_append_val(ports, pair);
    return true;
}

static bool
read_range(const char *text, Range *range)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    return ends[0] != NULL &&
           g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 1, UINT16_MAX, &range->first,
                                      NULL) &&
           g_ascii_string_to_unsigned(g_strstrip(ends[ends[1] != NULL]), 10, range->first,
                                      UINT16_MAX, &range->last, NULL);
}

bool
ports_add_text(GArray *ports, const char *text, GError **error)
{
    g_auto(GStrv) sides = g_strsplit(text, ":", 2);
    Range listened, target;
    if (sides[0] == NULL || !read_range(sides[0], &listened) ||
        !read_range(sides[sides[1] != NULL], &target) ||
        listened.last - listened.first != target.last - target.first)
        return fail_as(
            ERROR_MISUSE, error,
            "\"%.40s\" is not like 3000, 8000-8010, 8080:3000 or 9000-9010:8000-8010, with ports from 1 to 65535.",
            text);

    for (guint64 step = 0; listened.first + step <= listened.last; step++)
        if (!add(ports,
                 (PortPair){(uint16_t)(listened.first + step), (uint16_t)(target.first + step)},
                 error))
            return false;
    return true;
}

static void
append_range(GString *text, const char *before, unsigned first, unsigned length)
{
    g_string_append_printf(text, "%s%u", before, first);
    if (length > 1)
        g_string_append_printf(text, "-%u", first + length - 1);
}

void
ports_list_ranges(const GArray *ports, GPtrArray *ranges)
{
    for (unsigned i = 0, length; i < ports->len; i += length) {
        const PortPair *run = &g_array_index(ports, PortPair, i);
        for (length = 1; i + length < ports->len; length++)
            if (run[length].listened != run->listened + length ||
                run[length].target != run->target + length)
                break;
        GString *text = g_string_new(NULL);
        append_range(text, "", run->listened, length);
        if (run->target != run->listened)
            append_range(text, ":", run->target, length);
        g_ptr_array_add(ranges, g_string_free(text, FALSE));
    }
}

char *
ports_describe(const GArray *ports)
{
    g_autoptr(GPtrArray) ranges = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    ports_list_ranges(ports, ranges);
    return g_strjoinv(", ", (char **)ranges->pdata);
}
