/* tools.blocked: a refusal lies over the named programs, and over their other names. */
#include "launcher/policy/tools/tools.h"

#include <string.h>

/* Each is many programs, and decides by the name that it is called. */
static const char *const many_in_one[] = {
    "busybox", "ccache", "coreutils", "mise", "rustup", "snap", "toybox", "volta-shim", NULL,
};

static void
hide(Policy *policy, const char *path)
{
    if (!g_ptr_array_find_with_equal_func(policy->programs.hidden, path, g_str_equal, NULL))
        g_ptr_array_add(policy->programs.hidden, g_strdup(path));
}

static void
hide_hard_links(Policy *policy, const char *real, const struct stat *status)
{
    g_autofree char *folder = g_path_get_dirname(real);
    for (const char *const *name = many_in_one; *name != NULL; name++) {
        struct stat other;
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        if (stat(path, &other) == 0 && other.st_ino == status->st_ino)
            return;
    }

    g_autoptr(DIR) entries = host_list(folder);
    for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
        g_autofree char *path =
            entry->d_ino == status->st_ino ? g_build_filename(folder, entry->d_name, NULL) : NULL;
        if (path != NULL)
            hide(policy, path);
    }
}

static void
hide_program(const Toolchain *toolchain, const char *path)
{
    struct stat status;
    g_autofree char *real = path_real(path);
    if (stat(real, &status) < 0 || !S_ISREG(status.st_mode))
        return;

    hide(toolchain->policy, path);
    if (exposure_covers(toolchain->exposure, real) ||
        g_strv_contains(many_in_one, strrchr(real, '/') + 1))
        return;
    hide(toolchain->policy, real);
    if (status.st_nlink > 1)
        hide_hard_links(toolchain->policy, real, &status);
}

void
blocked_compose(const Toolchain *toolchain, const Settings *settings)
{
    bool any = false;
    SETTING_EACH(settings, tools.blocked, tool) {
        words_refuse(toolchain->policy, tool.value);
        any = true;
    }

    g_autoptr(GPtrArray) folders = any ? tools_list_folders(toolchain) : g_ptr_array_new();
    for (unsigned i = 0; i < folders->len; i++) {
        g_autoptr(DIR) entries = host_list(folders->pdata[i]);
        for (const struct dirent *entry; (entry = host_next(entries)) != NULL;) {
            if (!tools_block(settings, entry->d_name))
                continue;
            g_autofree char *path = g_build_filename(folders->pdata[i], entry->d_name, NULL);
            hide_program(toolchain, path);
            words_refuse(toolchain->policy, entry->d_name);
        }
    }
}
