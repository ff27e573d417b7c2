#include "jail/policy/plan.h"

#include <string.h>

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

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parents_come_before_their_children),
        cmocka_unit_test(test_nothing_is_made_inside_a_mount_or_over_the_system),
        cmocka_unit_test(test_only_a_launchs_own_share_of_a_hidden_path_is_granted),
        cmocka_unit_test(test_hidden_path_within_the_system_is_covered),
        cmocka_unit_test(test_locked_path_that_the_jail_could_create_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
