/* The table of keys, and the accessors that hold a reader to a key's merge rule. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/config/settings.h"
#include "tests/unit/unit.h"

static Config *
parse(const char *name, ConfigKind kind, const char *text)
{
    static const Places places = {.home = "/home/user", .config_file = "user"};
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    Config *config = config_parse(name, kind, bytes, &places, NULL);
    assert_non_null(config);
    return config;
}

static Settings *
layer_files(void)
{
    g_auto(Options) options = {0};
    options_read(&options, (char *[]){"--profile", "default", NULL}, NULL);
    return settings_new(
        parse("user", CONFIG_OF_USER,
              "{network: {allow: [A.test, b.test]}, nesting: true, rulesDir: r}"),
        parse("project", CONFIG_OF_PROJECT, "{network: {allow: [c.test]}, nesting: false}"), NULL,
        &options, NULL);
}

static void
test_last_layer_that_sets_a_value_wins(void **state)
{
    g_autoptr(Settings) settings = layer_files();
    assert_int_equal(SETTING(settings, nesting), SWITCH_OFF);
    assert_string_equal(SETTING(settings, rules_folder), "r");
    assert_string_equal(SETTING_LAYER(settings, rules_folder)->origin, "user");
    assert_null(SETTING(settings, skills_folder));
}

static void
test_lists_add_up_and_each_item_has_its_origin(void **state)
{
    g_autoptr(Settings) settings = layer_files();
    g_autoptr(GString) seen = g_string_new(NULL);
    SETTING_EACH(settings, network.hosts, host)
        g_string_append_printf(seen, "%s:%s ", host.layer->origin, (const char *)host.value);
    assert_string_equal(seen->str, "user:a.test user:b.test project:c.test ");
}

static void
test_reading_against_the_merge_rule_aborts(void **state)
{
    g_autoptr(Settings) settings = layer_files();
    for (int misuse = 0; misuse < 3; misuse++) {
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_DUMPABLE, 0);
            if (misuse == 0)
                _exit(SETTING(settings, tools.blocked) != NULL);
            if (misuse == 1)
                _exit(SETTING(settings, network.mode));
            SETTING_EACH(settings, tools.only, tool)
                continue;
            _exit(0);
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status));
    }
}

/* Otherwise the parser would never reach it. */
static void
test_each_key_is_in_a_section_that_may_stand_where_it_may(void **state)
{
    for (const ConfigKey *key = config_keys; key->name != NULL; key++) {
        const char *dot = strrchr(key->name, '.');
        g_autofree char *name =
            dot != NULL ? g_strndup(key->name, (size_t)(dot - key->name)) : NULL;
        unsigned reached = name == NULL ? key->where : 0;
        for (const ConfigKey *section = config_keys; section->name != NULL; section++)
            if (section->type == NULL && g_strcmp0(section->name, name) == 0)
                reached |= section->where;
        if ((key->where & ~reached) != 0 || (key->where & IN_FILES) == IN_PROJECT)
            fail_msg("%s cannot stand everywhere that its row says", key->name);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_last_layer_that_sets_a_value_wins),
        cmocka_unit_test(test_lists_add_up_and_each_item_has_its_origin),
        cmocka_unit_test(test_reading_against_the_merge_rule_aborts),
        cmocka_unit_test(test_each_key_is_in_a_section_that_may_stand_where_it_may),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
