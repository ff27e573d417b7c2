#include "launcher/host/template.h"

#include <string.h>

static const char *
find_value(const Template *values, const char *name, GError **error)
{
    const char *const known[][2] = {
        {"home", values->places->home},
        {"cwd", values->cwd},
        {"project", values->project},
        {"xdg_runtime", values->places->runtime_home},
        {"log_path", LAUNCH_DIR_INSIDE LAUNCH_DIR_DENIED},
        {"state", values->state},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (!g_str_equal(name, known[i][0]))
            continue;
        if (known[i][1] == NULL)
            fail_with(error, "{%s} %s.", name,
                      g_str_equal(name, "state") ? "is in every Jail already, and is for no mount"
                                                 : "needs XDG_RUNTIME_DIR. Set it");
        return known[i][1];
    }
    return fail_null(
        error,
        "unknown template variable {%.100s} (known: {home}, {cwd}, {project}, {xdg_runtime}, {log_path}, {state}).",
        name);
}

char *
template_fill(const Template *values, const char *text, GError **error)
{
    g_autoptr(GString) filled = g_string_new(NULL);
    for (const char *at = text; *at != '\0'; at++) {
        size_t length = *at == '{' && (at == text || (at[-1] != '$' && at[-1] != '{'))
                            ? strspn(at + 1, G_CSET_a_2_z G_CSET_A_2_Z "_")
                            : 0;
        if (length == 0 || at[length + 1] != '}') {
            size_t more = strcspn(at + 1, "{");
            g_string_append_len(filled, at, (gssize)more + 1);
            at += more;
            continue;
        }

        g_autofree char *name = g_strndup(at + 1, length);
        const char *value = find_value(values, name, error);
        if (value == NULL)
            return NULL;
        g_string_append(filled, value);
        at += length + 1;
    }
    return g_string_free(g_steal_pointer(&filled), FALSE);
}

bool
template_check(const char *text, GError **error)
{
    Template blank = {&(Places){.home = "", .runtime_home = ""}, "", "", ""};
    g_autofree char *filled = template_fill(&blank, text, error);
    return filled != NULL;
}

char *
template_fill_path(const Template *values, const char *text, const char *folder, GError **error)
{
    bool at_home = g_str_equal(text, "~") || g_str_has_prefix(text, "~/");
    g_autofree char *spelled = g_strconcat(at_home ? "{home}" : "", text + at_home, NULL);
    g_autofree char *filled = template_fill(values, spelled, error);
    return filled != NULL ? g_canonicalize_filename(filled, folder) : NULL;
}
