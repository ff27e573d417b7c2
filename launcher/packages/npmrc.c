#include "launcher/packages/npmrc.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

static const char *const of_system[] = {"/usr/etc/npmrc", "/usr/local/etc/npmrc"};

/* Where they are below a grant whose path fits. Other grants cost no system call. */
static const struct {
    const char *grant;
    const char *below;
} of_installations[] = {
    {"*/installs", "node*/*/etc/npmrc"}, /* asdf's and mise's, by their shims */
    {"*nodenv/versions", "*/etc/npmrc"},
    {"*volta/tools", "image/node/*/etc/npmrc"},
    {"*node*", "etc/npmrc"}, /* one version */
};

/* Within a Jail it is masked already. */
static void
mask(Policy *policy, const char *path)
{
    if (access(path, R_OK) == 0)
        policy_mask(policy, path);
}

static void
mask_matches(Policy *policy, const char *folder, const char *below)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (; *folder != '\0'; folder++)
        g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *folder) != NULL ? "\\" : "",
                               *folder);
    g_string_append_printf(pattern, "/%s", below);

    glob_t found = {0};
    if (glob(pattern->str, GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            mask(policy, found.gl_pathv[i]);
    globfree(&found);
}

void
npmrc_mask(Policy *policy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(of_system); i++)
        mask(policy, of_system[i]);

    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        for (size_t j = 0; grant->kind == GRANT_READ && j < G_N_ELEMENTS(of_installations); j++)
            if (g_pattern_match_simple(of_installations[j].grant, grant->source))
                mask_matches(policy, grant->source, of_installations[j].below);
    }
}
