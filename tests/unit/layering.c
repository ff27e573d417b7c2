/* Random layers of configuration. Whatever one of them restricts stays restricted, whatever the
 * others grant. Sets of names are bits here. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "launcher/policy/files/files.h"
#include "launcher/policy/tools/tools.h"
#include "tests/unit/unit.h"

#define ROUNDS 300
#define ALL_NAMES 0xf

/* Of tools, Accounts and files alike. The profile "minimal" has the first two as tools. */
static const char *const names[] = {"cat", "grep", "curl", "make"};
#define MINIMAL_TOOLS 0x3

enum {
    USERS_PROFILE,
    PROJECTS_PROFILE,
    USERS_FILE,
    ACCOUNTS_ENTRY,
    PROJECTS_FILE,
    LAYER_COUNT
};

typedef struct {
    bool limits_tools, limits_accounts;
    unsigned only, blocked, accounts, read_only, denied, secret_names, writable;
    FilesMode files;
    NetworkMode network;
} Layer;

typedef struct {
    Layer layers[LAYER_COUNT]; /* those that apply; the others are empty */
    bool is_named;             /* the profile, by --profile */
    Options options;
    Request request;
} Case;

static Places places;
static Project project;

static unsigned
draw_names(GRand *random)
{
    return g_rand_int(random) & ALL_NAMES;
}

static unsigned
draw_few_names(GRand *random)
{
    unsigned some = draw_names(random);
    return some & draw_names(random);
}

static Layer
draw_layer(GRand *random, bool is_file)
{
    Layer layer = {0};
    layer.limits_tools = g_rand_boolean(random);
    layer.limits_accounts = is_file && g_rand_boolean(random);
    layer.only = ALL_NAMES & ~draw_few_names(random);
    layer.blocked = draw_few_names(random);
    layer.accounts = draw_names(random);
    layer.read_only = draw_few_names(random);
    layer.denied = draw_few_names(random);
    layer.secret_names = draw_few_names(random);
    layer.writable = draw_few_names(random);
    layer.files = g_rand_int_range(random, FILES_UNSET, FILES_PERMISSIVE + 1);
    layer.network = g_rand_int_range(random, NETWORK_UNSET, NETWORK_UNRESTRICTED + 1);
    return layer;
}

static void
write_names(GString *text, const char *start, unsigned set, const char *before, const char *after,
            const char *end)
{
    g_string_append(text, start);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (set & 1U << i)
            g_string_append_printf(text, "%s%s%s, ", before, names[i], after);
    g_string_append(text, end);
}

static void
write_layer(GString *text, const Layer *layer)
{
    if (layer->limits_accounts)
        write_names(text, "accounts: {", layer->accounts, "", ": {type: oauth}", "}, ");
    write_names(text, "tools: {blocked: [", layer->blocked, "", "", "], ");
    if (layer->limits_tools)
        write_names(text, "only: [", layer->only, "", "", "]");
    write_names(text, "}, filesystem: {readOnly: [", layer->read_only, "", "", "], ");
    write_names(text, "denied: [", layer->denied, "", "", "], ");
    write_names(text, "secretNames: [", layer->secret_names, "", "", "], ");
    write_names(text, "mounts: [", layer->writable, "{mode: rw, path: ", "}", "], ");
    g_string_append_printf(
        text, "mode: %s}, network: {mode: %s}",
        layer->files != FILES_UNSET ? filesystem_mode_name(layer->files) : "null",
        layer->network != NETWORK_UNSET ? network_mode_name(layer->network) : "null");
}

/* With the profile "own", unless @profile is NULL, and an entry for the agent. The user's @file is
 * followed by the entry of its default Account. */
static Config *
file_new(ConfigKind kind, const Layer *file, const Layer *profile, const char *choice)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "{profile: %s, agents: {claude: {mounts: [{path: cat, mode: rw}]}}, ",
                    choice);
    if (profile != NULL) {
        write_layer(g_string_append(text, "profiles: {own: {"), profile);
        g_string_append(text, "}}, ");
    }
    if (kind == CONFIG_OF_USER) {
        write_layer(g_string_append(text, "defaultAccount: cat, accountSettings: {cat: {"),
                    file + 1);
        g_string_append(text, "}}, ");
    }
    write_layer(text, file);
    g_autoptr(GBytes) bytes = g_string_free_to_bytes(g_string_append(text, "}"));
    g_autoptr(GError) error = NULL;
    Config *config = config_parse("file", kind, bytes, &places, &error);
    g_assert_no_error(error);
    return config;
}

static void
clear_mount(void *data)
{
    Mount *mount = data;
    g_free(mount->spelled);
    g_free(mount->source);
    g_free(mount->target);
}

static Case *
case_new(GRand *random)
{
    Case *drawn = g_new0(Case, 1);
    Layer *layers = drawn->layers;
    for (int i = 0; i < LAYER_COUNT; i++)
        layers[i] = draw_layer(random, i == USERS_FILE || i == PROJECTS_FILE);

    /* The user's file defines the profile, or the project's, or both; or it is built in. */
    int definers = g_rand_int_range(random, 0, 4);
    char *profile = definers != 0 ? "own" : "minimal";
    drawn->is_named = g_rand_boolean(random);
    if (drawn->is_named)
        options_read(&drawn->options, (char *[]){"--profile", profile, NULL}, NULL);
    Config *user = file_new(CONFIG_OF_USER, &layers[USERS_FILE],
                            definers & 1 ? &layers[USERS_PROFILE] : NULL, profile);
    Config *own = file_new(CONFIG_OF_PROJECT, &layers[PROJECTS_FILE],
                           definers & 2 ? &layers[PROJECTS_PROFILE] : NULL,
                           drawn->is_named ? "full" : "null");
    if (!(definers & 1))
        layers[USERS_PROFILE] = (Layer){0};
    if (!(definers & 2))
        layers[PROJECTS_PROFILE] = (Layer){0};
    if (definers == 0)
        layers[USERS_PROFILE] = (Layer){.limits_tools = true,
                                        .only = MINIMAL_TOOLS,
                                        .files = FILES_STRICT,
                                        .network = NETWORK_BLOCKED};

    drawn->request = (Request){
        .places = &places, .options = &drawn->options, .cwd = project.root, .project = &project};
    drawn->request.settings = settings_new(user, own, &project, &drawn->options, NULL);
    assert_non_null(drawn->request.settings);
    drawn->request.agent = agent_find("claude");
    drawn->request.mounts = g_array_new(FALSE, FALSE, sizeof(Mount));
    g_array_set_clear_func(drawn->request.mounts, clear_mount);
    assert_true(request_complete(&drawn->request, true, NULL));
    return drawn;
}

static void
for_many_cases(void (*check)(Case *))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autofree Case *drawn = case_new(random);
        check(drawn);
        settings_free(drawn->request.settings);
        exposure_free(drawn->request.exposure);
        client_free(drawn->request.client);
        g_array_unref(drawn->request.mounts);
        options_clear(&drawn->options);
    }
}

/* The names that @list has, within @folder unless that is NULL. */
static unsigned
names_in(GPtrArray *list, const char *folder)
{
    unsigned set = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *item = g_build_filename(folder != NULL ? folder : "", names[i], NULL);
        set |= g_ptr_array_find_with_equal_func(list, item, g_str_equal, NULL) ? 1U << i : 0;
    }
    return set;
}

static void
check_tools(Case *drawn)
{
    bool is_limited = false;
    unsigned expected = ALL_NAMES;
    for (const Layer *layer = drawn->layers; layer < drawn->layers + LAYER_COUNT; layer++) {
        is_limited |= layer->limits_tools;
        expected &= ~layer->blocked & (layer->limits_tools ? layer->only : ALL_NAMES);
    }

    const Settings *settings = drawn->request.settings;
    g_autoptr(GPtrArray) listed = tools_list_only(settings);
    assert_int_equal(tools_are_limited(settings), is_limited);
    assert_int_equal(names_in(listed, NULL), is_limited ? expected : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_int_equal(tools_permit(settings, names[i]), expected >> i & 1);
}

static void
test_tool_runs_only_if_every_layer_lets_it(void **state)
{
    for_many_cases(check_tools);
}

static void
check_accounts(Case *drawn)
{
    bool is_limited = false;
    unsigned expected = ALL_NAMES;
    for (const Layer *layer = drawn->layers; layer < drawn->layers + LAYER_COUNT; layer++) {
        is_limited |= layer->limits_accounts;
        expected &= layer->limits_accounts ? layer->accounts : ALL_NAMES;
    }

    g_autoptr(json_t) request = json_object();
    settings_tell_accounts(drawn->request.settings, request);
    const json_t *permitted = json_object_get(request, "permitted");
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(permitted); i++)
        g_ptr_array_add(listed, (void *)json_string_value(json_array_get(permitted, i)));
    assert_int_equal(permitted != NULL, is_limited);
    assert_int_equal(names_in(listed, NULL), is_limited ? expected : 0);
}

static void
test_account_is_permitted_only_if_every_list_has_it(void **state)
{
    for_many_cases(check_accounts);
}

static void
check_paths(Case *drawn)
{
    Layer all = {0};
    for (const Layer *layer = drawn->layers; layer < drawn->layers + LAYER_COUNT; layer++) {
        all.read_only |= layer->read_only;
        all.denied |= layer->denied;
        all.secret_names |= layer->secret_names;
    }

    g_autoptr(Policy) policy = policy_new();
    assert_true(mounts_compose(policy, &drawn->request, &(Session){.state = &(State){0}}, NULL));
    secrets_filter_etc(policy, &drawn->request);
    assert_int_equal(names_in(policy->locked, project.root), all.read_only);
    assert_int_equal(names_in(policy->masked, project.root), all.denied);
    assert_int_equal(names_in(policy->guard.name_rules, NULL), all.secret_names);
}

static void
test_every_read_only_denied_and_secret_path_reaches_the_policy(void **state)
{
    for_many_cases(check_paths);
}

/* Modes run from the strictest up. Only a named profile binds the layers after it. */
static void
check_modes(Case *drawn)
{
    FilesMode files = settings_files_mode(drawn->request.settings, NULL);
    NetworkMode network = settings_network_mode(drawn->request.settings, NULL);
    for (int i = 0; i < LAYER_COUNT; i++) {
        const Layer *layer = &drawn->layers[i];
        if (i != PROJECTS_FILE && !(drawn->is_named && i < USERS_FILE))
            continue;
        assert_true(layer->files == FILES_UNSET || files <= layer->files);
        assert_true(layer->network == NETWORK_UNSET || network <= layer->network);
    }
}

static void
test_no_mode_is_looser_than_a_named_profiles_or_the_last_files(void **state)
{
    for_many_cases(check_modes);
}

static int
make_project(void **state)
{
    g_autofree char *made = g_dir_make_tmp("slop-layering-XXXXXX", NULL);
    project.root = project.directory = realpath(made, NULL);
    places.home = places.real_home = places.runtime_home =
        g_build_filename(project.root, "home", NULL);
    places.state = places.state_home = g_build_filename(places.home, "state", NULL);
    places.config_file = g_build_filename(places.home, "config/slop/config.yaml", NULL);
    assert_int_equal(chdir(project.root), 0);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_true(g_file_set_contents(names[i], "", 0, NULL));
    g_unsetenv(PROFILE_VARIABLE);

    /* So that no broker is asked whether it exists. */
    Sightings *sightings = sightings_load(&places, NULL, NULL);
    sightings_add(sightings, (Sighting){SIGHTING_ACCOUNT, "cat", ""});
    assert_true(sightings_save(sightings, NULL));
    sightings_free(sightings);
    return 0;
}

static int
remove_project(void **state)
{
    return tree_remove(project.root) ? 0 : -1;
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tool_runs_only_if_every_layer_lets_it),
        cmocka_unit_test(test_account_is_permitted_only_if_every_list_has_it),
        cmocka_unit_test(test_every_read_only_denied_and_secret_path_reaches_the_policy),
        cmocka_unit_test(test_no_mode_is_looser_than_a_named_profiles_or_the_last_files),
    };
    return cmocka_run_group_tests(tests, make_project, remove_project);
}
