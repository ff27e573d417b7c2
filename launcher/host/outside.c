#include "launcher/host/outside.h"

#include "launcher/host/toolchain.h"

bool
outside_is_tainted(Exposure *exposure, const char *path)
{
    if (!g_path_is_absolute(path))
        return false;
    g_autoptr(Trace) trace = path_trace(path);
    return exposure_taints(exposure, trace);
}

/* @list without its tainted paths, and if @absolute_only without its relative ones; or NULL if
 * nothing is left. */
static char *
without_tainted(Exposure *exposure, const char *list, bool absolute_only)
{
    g_auto(GStrv) entries = g_strsplit(list, ":", -1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (char **entry = entries; *entry != NULL; entry++)
        if (!outside_is_tainted(exposure, *entry) && (!absolute_only || g_path_is_absolute(*entry)))
            g_strv_builder_add(builder, *entry);

    g_auto(GStrv) kept = g_strv_builder_end(builder);
    return kept[0] != NULL || entries[0] == NULL ? g_strjoinv(":", kept) : NULL;
}

GStrv
outside_environment(Exposure *exposure)
{
    GStrv environment = g_new0(char *, 1);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        const char *inherited = g_getenv(*name);
        g_autofree char *value =
            inherited != NULL ? without_tainted(exposure, inherited, false) : NULL;
        if (value != NULL)
            environment = g_environ_setenv(environment, *name, value, TRUE);
    }

    g_autofree char *path = without_tainted(exposure, toolchain_search_path(), true);
    return g_environ_setenv(environment, "PATH", path != NULL ? path : "/usr/bin:/bin", TRUE);
}

char *
outside_read(Exposure *exposure, const char *path, size_t limit)
{
    struct stat status;
    char *text = NULL;
    if (g_path_is_absolute(path) && !outside_is_tainted(exposure, path) &&
        stat(path, &status) == 0 && S_ISREG(status.st_mode) && (size_t)status.st_size <= limit)
        g_file_get_contents(path, &text, NULL, NULL);
    return text;
}
