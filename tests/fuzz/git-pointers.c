/* The input is a checkout's .git file, then the gitdir file of a worktree, and then the config of a
 * submodule. Either of those may point back at the checkout. A third repository never does. */
#include <string.h>

#include "accounts/project.h"
#include "jail/guard/git/directory.h"
#include "tests/fuzz/fuzz.h"

#define HOME "1/2/3/4/5/6/"
#define CLIMB_MAX 6 /* as deep as HOME is */

static void
set_up(void)
{
    static const char *const files[] = {
        HOME "main/.git/HEAD",    HOME "main/.git/objects/file",
        HOME "module/HEAD",       HOME "module/objects/file",
        HOME "third/.git/HEAD",   HOME "third/.git/objects/file",
        HOME "third/.git/config", HOME "third/.git/worktrees/w/gitdir",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        fuzz_write(files[i], "", 0);
}

/* Whether no path in @text can lead out of the temporary folder. */
static bool
stays_inside(const GString *text)
{
    unsigned climbs = 0;
    for (const char *at = text->str; (at = strstr(at, "..")) != NULL; at += 2)
        climbs++;
    return climbs <= CLIMB_MAX && text->str[0] != '/' && !fuzz_contains(text, " /");
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *home, *root, *of_worktree, *of_submodule;
    if (home == NULL) {
        set_up();
        home = fuzz_path(HOME);
        root = fuzz_path(HOME "checkout");
        of_worktree = fuzz_path(HOME "main/.git");
        of_submodule = fuzz_path(HOME "module");
    }

    g_autoptr(GString) pointer = fuzz_take_part(&data, &size);
    g_autoptr(GString) back = fuzz_take_part(&data, &size);
    g_autoptr(GString) config = fuzz_take_part(&data, &size);
    if (!stays_inside(pointer) || !stays_inside(back) || !stays_inside(config))
        return 0;
    fuzz_write(HOME "checkout/.git", pointer->str, pointer->len);
    fuzz_write(HOME "main/.git/worktrees/w/gitdir", back->str, back->len);
    fuzz_write(HOME "module/config", config->str, config->len);

    g_autoptr(Project) project = project_find(root, home, NULL);
    g_assert_true(project != NULL && g_str_equal(project->root, root));
    g_assert_true(project_check_name(project->name, NULL));
    g_autofree char *named = git_directory_of(root);
    g_assert_true(named == NULL ? project->git_dir == NULL : g_path_is_absolute(named));

    if (project->git_dir == NULL)
        g_assert_cmpstr(project->repository, ==, root);
    else if (g_str_equal(project->git_dir, of_worktree))
        g_assert_true(fuzz_contains(back, "checkout"));
    else
        g_assert_true(g_str_equal(project->git_dir, of_submodule) &&
                      fuzz_contains(config, "checkout"));
    return 0;
}
