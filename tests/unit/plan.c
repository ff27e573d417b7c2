#include "jail/policy/plan.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "tests/unit/unit.h"

static Policy *
policy_with_project(const char *project)
{
    Policy *policy = policy_new();
    policy->home = g_strdup("/made-up/home");
    policy->etc_store = g_strdup("/made-up/state/etc");
    policy_grant(policy, GRANT_WRITE, project, NULL);
    return policy;
}

/* The place of the last Step for @target, or -1. */
static int
find(const GPtrArray *plan, const char *target)
{
    int found = -1;
    for (unsigned i = 0; i < plan->len; i++)
        if (g_str_equal(((const Step *)plan->pdata[i])->target, target))
            found = (int)i;
    return found;
}

/* Of that Step, or -1. */
static int
kind_at(const GPtrArray *plan, const char *target)
{
    int place = find(plan, target);
    return place >= 0 ? (int)((const Step *)plan->pdata[place])->kind : -1;
}

static bool
is_refused(const Policy *policy, const char *words)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", &error);
    return plan == NULL && strstr(error->message, words) != NULL;
}

/* A policy with /made-up/app, and a mount that the user has asked for. */
static Policy *
policy_with_mount(GrantKind kind, const char *source, const char *target)
{
    Policy *policy = policy_with_project("/made-up/app");
    policy_grant(policy, kind, source, target)->is_asked = true;
    return policy;
}

/* A real project, with a/b/file and a link to a. Its paths last as long as the tests. */
static char *project;

static const char *
in_project(const char *name)
{
    g_autofree char *path = g_build_filename(project, name, NULL);
    return g_intern_string(path);
}

static int
make_project(void **state)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    project = path_real(folder);
    return g_mkdir_with_parents(in_project("a/b"), 0755) < 0 ||
           !g_file_set_contents(in_project("a/b/file"), "", 0, NULL) ||
           symlink("a", in_project("link")) < 0;
}

static int
remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static int
remove_project(void **state)
{
    return nftw(project, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static bool
can_be_planned(const Policy *policy)
{
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);
    return plan != NULL;
}

static void
test_parents_come_before_their_children(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/home/tools/app");
    policy_grant(policy, GRANT_READ, "/made-up/home/tools", NULL);
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);

    assert_true(find(plan, "/made-up/home") >= 0);
    assert_true(find(plan, "/made-up/home") < find(plan, "/made-up/home/tools"));
    assert_true(find(plan, "/made-up/home/tools") < find(plan, "/made-up/home/tools/app"));
}

static void
test_nothing_is_made_inside_a_mount_or_over_the_system(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    policy_grant(policy, GRANT_READ, "/made-up/app/bin", NULL);
    policy_grant(policy, GRANT_READ, "/etc", NULL);
    link_list_add(policy->links, "/made-up/app/link", "x");
    link_list_add(policy->links, "/made-up/link", "x");
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);

    assert_int_equal(find(plan, "/made-up/app/bin"), -1);
    assert_int_equal(find(plan, "/made-up/app/link"), -1);
    assert_string_not_equal(((const Step *)plan->pdata[find(plan, "/etc")])->source, "/etc");
    assert_true(find(plan, "/made-up/link") >= 0);
}

static void
test_only_a_launchs_own_share_of_a_hidden_path_is_granted(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/stateless");
    policy_hide(policy, "/made-up/state");
    policy_grant(policy, GRANT_OWN, "/made-up/state/mine", NULL);
    assert_true(can_be_planned(policy));
    policy_grant(policy, GRANT_READ, "/made-up/state/theirs", NULL);
    assert_false(can_be_planned(policy));
}

static void
test_hidden_path_within_the_system_is_covered(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    policy_hide(policy, "/usr/share");
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);
    assert_true(find(plan, "/usr/share") >= 0);
    assert_int_equal(((const Step *)plan->pdata[find(plan, "/usr/share")])->kind, STEP_EMPTY);
}

static void
test_locked_path_that_the_jail_could_create_is_refused(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    policy_lock(policy, "/made-up/elsewhere/config");
    assert_true(can_be_planned(policy));
    policy_lock(policy, "/made-up/app/config");
    assert_false(can_be_planned(policy));
}

static void
test_grant_in_place_of_the_jails_own_system_is_refused(void **state)
{
    const char *const targets[] = {"/",      "/usr",        "/etc",    "/tmp",
                                   "/run",   "/run/slop/a", "/proc/1", "/sys/a",
                                   "/dev/a", "/dev/shm",    "/.slop/a"};
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        g_autoptr(Policy) policy = policy_with_mount(GRANT_SHOW, "/made-up/a", targets[i]);
        assert_true(is_refused(policy, "belongs to the system"));
    }
    g_autoptr(Policy) below = policy_with_mount(GRANT_WRITE, "/made-up/a", "/dev/shm/a");
    policy_grant(below, GRANT_WRITE, "/made-up/b", "/tmp/b")->is_asked = true;
    assert_true(can_be_planned(below));
}

static void
test_mount_that_is_asked_for_yields_to_a_denial_and_a_lock(void **state)
{
    g_autoptr(Policy) shown = policy_with_mount(GRANT_SHOW, "/made-up/a/b", NULL);
    policy_lock(shown, "/made-up/a");
    assert_true(can_be_planned(shown));
    policy_mask(shown, "/made-up/a");
    assert_true(is_refused(shown, "/made-up/a is denied"));

    g_autoptr(Policy) written = policy_with_mount(GRANT_WRITE, "/made-up/a/b", NULL);
    policy_lock(written, "/made-up/a");
    assert_true(is_refused(written, "/made-up/a is read-only"));
}

static void
test_git_directory_cannot_be_asked_for_writable_but_its_worktrees_can(void **state)
{
    g_autoptr(Policy) policy =
        policy_with_mount(GRANT_WRITE, "/made-up/app/.git/" GUARD_WORKTREES "/a", NULL);
    policy->guard.project = g_strdup("/made-up/app");
    policy->guard.git_directory = g_strdup("/made-up/app/.git");
    assert_true(can_be_planned(policy));
    policy_grant(policy, GRANT_WRITE, "/made-up/app/.git/hooks", NULL)->is_asked = true;
    assert_true(is_refused(policy, ".git is read-only"));
}

static void
test_mount_needs_no_new_mount_point_in_another(void **state)
{
    g_autoptr(Policy) same = policy_with_mount(GRANT_SHOW, "/made-up/app/a", NULL);
    assert_true(can_be_planned(same));
    g_autoptr(Policy) other = policy_with_mount(GRANT_SHOW, "/made-up/a", "/made-up/app/a");
    assert_true(is_refused(other, "lies in the mount /made-up/app"));
}

static void
test_locked_path_is_read_only_and_the_folders_above_it_are_pinned(void **state)
{
    g_autoptr(Policy) policy = policy_with_project(project);
    policy_lock(policy, in_project("a/b/file"));
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(plan, in_project("a/b/file")), STEP_READ);
    assert_int_equal(kind_at(plan, in_project("a/b")), STEP_WRITE);
    assert_int_equal(kind_at(plan, in_project("a")), STEP_WRITE);
    assert_true(steps_find_holder(plan, in_project("a"))->pinned);

    policy_lock(policy, in_project("a"));
    g_autoptr(GPtrArray) wider = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(wider, in_project("a/b")), STEP_READ);
    assert_int_equal(kind_at(wider, project), STEP_WRITE);
}

static void
test_lock_behind_a_link_that_the_jail_could_replace_is_refused(void **state)
{
    g_autoptr(Policy) policy = policy_with_project(in_project("a"));
    policy_lock(policy, in_project("link/b"));
    assert_true(can_be_planned(policy));
    policy_grant(policy, GRANT_WRITE, project, NULL);
    assert_true(is_refused(policy, "could replace the link"));
}

static void
test_mask_covers_each_place_that_shows_the_path_and_all_below_it(void **state)
{
    g_autoptr(Policy) policy = policy_with_project(project);
    policy_grant(policy, GRANT_SHOW, project, "/made-up/again");
    policy_lock(policy, in_project("a/b/file"));
    policy_mask(policy, in_project("a/b"));
    policy_mask(policy, in_project("missing"));
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);

    assert_int_equal(kind_at(plan, in_project("a/b")), STEP_COVER);
    assert_int_equal(kind_at(plan, "/made-up/again/a/b"), STEP_COVER);
    assert_int_equal(kind_at(plan, in_project("a")), STEP_WRITE);
    assert_int_equal(find(plan, in_project("a/b/file")), -1);
    assert_int_equal(find(plan, in_project("missing")), -1);
}

static void
test_text_takes_the_place_of_a_mask(void **state)
{
    const char *file = in_project("a/b/file");
    g_autoptr(Policy) policy = policy_with_project(project);
    policy_mask(policy, file);
    g_autoptr(GPtrArray) bare = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(bare, file), STEP_MASK);

    link_list_add(policy->texts, file, "text");
    g_autoptr(GPtrArray) replaced = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(replaced, file), STEP_OVERLAY);
    assert_string_equal(steps_find_holder(replaced, file)->source, "text");

    policy_mask(policy, in_project("a"));
    g_autoptr(GPtrArray) alone = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(alone, in_project("a")), STEP_EMPTY);
    assert_int_equal(kind_at(alone, file), STEP_TEXT);
}

static void
test_cache_is_a_link_unless_something_lies_in_it(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    link_list_add(policy->caches, "/made-up/home/.npm", "/made-up/cache/npm");
    link_list_add(policy->caches, "/made-up/home/.gradle", "/made-up/cache/gradle");
    link_list_add(policy->caches, "/made-up/app/cache", "/made-up/cache/app");
    link_list_add(policy->texts, "/made-up/home/.gradle/settings", "text");
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);

    assert_int_equal(kind_at(plan, "/made-up/home/.npm"), STEP_LINK);
    assert_int_equal(kind_at(plan, "/made-up/home/.gradle"), STEP_WRITE);
    assert_int_equal(kind_at(plan, "/made-up/home/.gradle/settings"), STEP_OVERLAY);
    assert_int_equal(find(plan, "/made-up/app/cache"), -1);
}

static void
test_home_is_empty_unless_it_is_granted(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    g_autoptr(GPtrArray) empty = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(empty, policy->home), STEP_EMPTY);

    g_free(policy->home);
    policy->home = g_strdup(project);
    policy_grant(policy, GRANT_HOME, project, NULL);
    policy_hide(policy, in_project("a/b"));
    g_autoptr(GPtrArray) granted = plan_new(policy, "/init", NULL);
    assert_int_equal(kind_at(granted, project), STEP_WRITE);
    assert_int_equal(kind_at(granted, in_project("a")), STEP_WRITE);
    assert_int_equal(kind_at(granted, in_project("a/b")), STEP_EMPTY);
}

static void
test_own_program_is_copied_only_if_something_leads_to_it(void **state)
{
    g_autoptr(Policy) policy = policy_with_project("/made-up/app");
    link_list_add(policy->links, POLICY_BIN_PATH "/a", POLICY_LIBEXEC_PATH "/slop-a");
    g_autoptr(GPtrArray) plan = plan_new(policy, "/libexec/init", NULL);

    const Step *copy = steps_find_holder(plan, POLICY_LIBEXEC_PATH "/slop-a");
    assert_string_equal(copy->source, "/libexec/slop-a");
    assert_int_equal(plan_mode_of(copy), 0755);
    assert_int_equal(find(plan, POLICY_BLOCKED_PATH), -1);
}

static void
test_only_a_launch_by_root_has_trees_to_filter(void **state)
{
    g_autoptr(Policy) policy = policy_with_project(project);
    g_autoptr(GPtrArray) plan = plan_new(policy, "/init", NULL);
    struct stat usr;
    assert_int_equal(stat("/usr", &usr), 0);
    assert_int_equal(steps_find_holder(plan, "/usr")->is_roots, getuid() == 0 && usr.st_uid == 0);
    assert_false(steps_find_holder(plan, project)->is_roots);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parents_come_before_their_children),
        cmocka_unit_test(test_nothing_is_made_inside_a_mount_or_over_the_system),
        cmocka_unit_test(test_only_a_launchs_own_share_of_a_hidden_path_is_granted),
        cmocka_unit_test(test_hidden_path_within_the_system_is_covered),
        cmocka_unit_test(test_locked_path_that_the_jail_could_create_is_refused),
        cmocka_unit_test(test_grant_in_place_of_the_jails_own_system_is_refused),
        cmocka_unit_test(test_mount_that_is_asked_for_yields_to_a_denial_and_a_lock),
        cmocka_unit_test(test_git_directory_cannot_be_asked_for_writable_but_its_worktrees_can),
        cmocka_unit_test(test_mount_needs_no_new_mount_point_in_another),
        cmocka_unit_test(test_locked_path_is_read_only_and_the_folders_above_it_are_pinned),
        cmocka_unit_test(test_lock_behind_a_link_that_the_jail_could_replace_is_refused),
        cmocka_unit_test(test_mask_covers_each_place_that_shows_the_path_and_all_below_it),
        cmocka_unit_test(test_text_takes_the_place_of_a_mask),
        cmocka_unit_test(test_cache_is_a_link_unless_something_lies_in_it),
        cmocka_unit_test(test_home_is_empty_unless_it_is_granted),
        cmocka_unit_test(test_own_program_is_copied_only_if_something_leads_to_it),
        cmocka_unit_test(test_only_a_launch_by_root_has_trees_to_filter),
    };
    return cmocka_run_group_tests(tests, make_project, remove_project);
}
