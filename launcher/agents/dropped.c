#include "launcher/agents/dropped.h"

#include <string.h>

#include "launcher/agents/preflight/settings.h"
#include "launcher/host/outside.h"

#define FILE_SIZE_MAX (4 << 20)
#define KEYS_MAX 100 /* that choose a provider, in one file */

static char *
find_in_settings(const void *data, GError **error)
{
    const DroppedFile *file = data;
    g_autofree char *rules = g_strjoinv("\n", (char **)file->rules->pdata);
    json_auto_t *source = json_pack("{so}", "rules", json_string_nocheck(rules));
    return settings_find(source, file->path, file->text, error);
}

/* The Jail writes @path, so a link there is not followed. */
static bool
is_kept(const char *path, const char *key, ConfinedWork *find)
{
    g_autoptr(GString) text = host_read(path, FILE_SIZE_MAX);
    if (text == NULL)
        return false;
    g_autoptr(GPtrArray) same = rules_new();
    rules_add(same, "%s=*", key);
    g_autofree char *found = confined_call(find, &(DroppedFile){same, path, text->str}, path, NULL);
    return found != NULL && *found != '\0';
}

static bool
check_keys(const Setup *setup, const DroppedFile *file, const char *name, ConfinedWork *find,
           GError **error)
{
    g_autofree char *beside = g_path_get_dirname(setup->agent->context_path);
    g_autofree char *state = g_canonicalize_filename(beside, setup->state);
    g_autofree char *inside = g_build_filename(state, name, NULL);
    bool is_tainted = outside_is_tainted(setup->exposure, file->path);
    for (int count = 0;; count++) {
        g_autofree char *key =
            is_tainted ? confined_call(find, file, file->path, error) : find(file, error);
        if (key == NULL || *key == '\0')
            return key != NULL;
        if (count == KEYS_MAX || !is_kept(inside, key, find))
            return fail_with(
                error,
                "%.100s in %s does not reach the Jail, and without it %s would send your work to another provider. To keep it, set it in %s too (a plain file; make its folder if need be), and allow its host with --allow. To drop it, remove it, or select an Account.",
                key, file->path, setup->agent->name, inside);
        rules_add(file->rules, "!%s=*", key);
    }
}

bool
dropped_check(const Setup *setup, const char *name, const GPtrArray *rules, ConfinedWork *find,
              GError **error)
{
    if (setup->account != NULL || setup->login == NULL)
        return true;
    find = find != NULL ? find : find_in_settings;

    g_autofree char *folder = agent_settings_folder(setup->agent, setup->places->real_home);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;

    g_autoptr(GPtrArray) unmet = rules_new();
    rules_add_all(unmet, (const char *const *)rules->pdata);
    for (char **variable = setup->policy->environment; *variable != NULL; variable++)
        rules_add(unmet, "!%s%.*s=*", g_str_equal(name, ".env") ? "" : "env.",
                  (int)strcspn(*variable, "="), *variable);

    g_autofree char *real = path_real(path);
    g_autoptr(GString) text = host_read(real, FILE_SIZE_MAX);
    if (text == NULL)
        fail_with(error,
                  "cannot tell which provider %s names: %m. Correct that, or select an Account.",
                  path);
    return text != NULL &&
           check_keys(setup, &(DroppedFile){unmet, path, text->str}, name, find, error);
}
