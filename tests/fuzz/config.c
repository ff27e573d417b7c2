/* The input is a configuration file, which is read as the user's and as a project's. */
#include <string.h>

#include "launcher/config/bind.h"
#include "launcher/config/settings.h"
#include "launcher/policy/tools/tools.h"
#include "tests/fuzz/fuzz.h"

#define NAME "slop.yaml"

static const Places places = {.home = "/home/user",
                              .real_home = "/home/user",
                              .config_file = "/home/user/config.yaml",
                              .runtime_home = "/run/user/1000"};

static Config *
parse(GBytes *text, ConfigKind kind)
{
    g_autoptr(GError) error = NULL;
    Config *config = config_parse(NAME, kind, text, &places, &error);
    g_assert_true((config == NULL) == (error != NULL));
    if (error != NULL)
        g_assert_true(g_str_has_prefix(error->message, NAME ":") &&
                      g_ascii_isdigit(error->message[strlen(NAME ":")]));
    return config;
}

/* The broker and the Gate parse these again. */
static void
check_what_is_handed_on(const Config *config)
{
    for (unsigned i = 0; config->accounts != NULL && i < config->accounts->len; i++) {
        g_autoptr(json_t) written = account_to_json(config->accounts->pdata[i]);
        g_autoptr(Account) again = account_from_json(written, NULL);
        g_assert_true(again != NULL && account_equal(again, config->accounts->pdata[i]));
    }

    g_autoptr(Whitelist) hosts = whitelist_new();
    for (void **entry = config->network.hosts->pdata; *entry != NULL; entry++)
        g_assert_true(whitelist_add(hosts, *entry, NULL));
}

/* Where it is not refused, the text has gained that folder, and no comment is lost. */
static void
check_binding(const uint8_t *data, size_t size)
{
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    if (!bind_in_text(&places, text, "acme", "/home/user/no/such", NULL))
        return;
    g_autoptr(GBytes) bytes = g_bytes_new_static(text->str, text->len);
    g_autoptr(Config) user = parse(bytes, CONFIG_OF_USER);
    g_assert_true(user != NULL && g_hash_table_contains(user->account_settings, "acme"));

    long comments = 0;
    for (size_t i = 0; i < MAX(size, text->len); i++)
        comments += (i < text->len && text->str[i] == '#') - (i < size && data[i] == '#');
    g_assert_cmpint(comments, ==, 0);
}

/* Takes both files. */
static void
check_named_profile_holds(Config *user, Config *project)
{
    g_auto(Options) options = {0};
    g_assert_nonnull(options_read(&options, (char *[]){"--profile", "minimal", NULL}, NULL));
    g_autoptr(Settings) settings = settings_new(user, project, NULL, &options, NULL);
    if (settings == NULL)
        return; /* it names an agent that does not exist */

    settings_use_agent(settings, agent_find("claude"));
    settings_use_account(settings, "acme");
    g_assert_cmpint(settings_files_mode(settings, NULL), ==, FILES_STRICT);
    g_assert_cmpint(settings_network_mode(settings, NULL), ==, NETWORK_BLOCKED);
    g_autoptr(GPtrArray) tools = tools_list_only(settings);
    g_assert_true(tools_are_limited(settings));
    g_assert_false(g_ptr_array_find_with_equal_func(tools, "python", g_str_equal, NULL));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) text = g_bytes_new_static(data, size);
    Config *user = parse(text, CONFIG_OF_USER);
    Config *project = parse(text, CONFIG_OF_PROJECT);
    if (project != NULL)
        g_assert_true(user != NULL && project->bubblewrap == NULL &&
                      g_hash_table_size(project->providers) == 0 &&
                      g_hash_table_size(project->account_settings) == 0);
    if (user == NULL)
        return 0;

    check_what_is_handed_on(user);
    check_binding(data, size);
    check_named_profile_holds(user, project != NULL ? project : config_new(NAME));
    return 0;
}
