#include "jail/start/guard.h"

#include <string.h>

#include "jail/guard/conf.h"
#include "jail/guard/store.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/error.h"

G_STATIC_ASSERT(GUARD_INIT_FD == HELPER_FIRST_EXTRA_FD && GUARD_FINDINGS_FD == GUARD_INIT_FD + 1);

static bool
is_view(const Grant *grant)
{
    return grant->scan_level != SCAN_LEVEL_NONE || grant->kind == GRANT_SHOW ||
           grant->kind == GRANT_HOME;
}

static bool
is_scanned(const Policy *policy, const char *path)
{
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (is_view(grant) && path_is_within(path, grant->source))
            return true;
    }
    return false;
}

static void
add_kept(GString *conf, const Policy *policy, const char *key, const char *real)
{
    if (is_scanned(policy, real))
        conf_add(conf, key, real);
}

static void
add_all(GString *conf, const char *key, const GPtrArray *values)
{
    for (unsigned i = 0; i < values->len; i++)
        conf_add(conf, key, values->pdata[i]);
}

static GString *
write_conf(const Policy *policy, bool has_jail)
{
    GString *conf = g_string_new(NULL);
    conf_add(conf, GUARD_CONF_HOME, policy->home);
    conf_add(conf, GUARD_CONF_ALIASES, policy->guard.accepts_aliases ? "" : NULL);
    conf_add(conf, GUARD_CONF_PROJECT, policy->guard.project);
    conf_add(conf, GUARD_CONF_GIT_DIRECTORY, policy->guard.git_directory);
    conf_add(conf, GUARD_CONF_GIT_LAYER, policy->guard.git_layer);
    conf_add(conf, GUARD_CONF_EXCHANGE, policy->guard.exchange);
    conf_add(conf, GUARD_CONF_RECORDS, policy->guard.records);
    conf_add(conf, GUARD_CONF_STORE, policy->guard.store);
    conf_add(conf, GUARD_CONF_NESTING, policy->may_nest ? "" : NULL);
    conf_add(conf, GUARD_CONF_INNER, policy->is_nested ? "" : NULL);
    conf_add(conf, GUARD_CONF_LAUNCH_DIR, has_jail ? policy->launch_dir : NULL);
    for (unsigned i = 0; i < policy->grants->len; i++) {
        const Grant *grant = policy->grants->pdata[i];
        if (grant->kind == GRANT_WRITE || grant->kind == GRANT_OWN || grant->kind == GRANT_HOME)
            conf_add(conf, GUARD_CONF_WRITABLE, grant->source);
        if (!is_view(grant))
            continue;
        g_autofree char *view = g_strdup_printf("%c%s", (char)grant->scan_level, grant->source);
        conf_add(conf, GUARD_CONF_VIEW, view);
        conf_add(conf, GUARD_CONF_TARGET, grant->target);
    }
    for (unsigned i = 0; i < policy->locked->len; i++) {
        g_autofree char *real = path_real(policy->locked->pdata[i]);
        add_kept(conf, policy, GUARD_CONF_LOCKED, real);
    }
    for (unsigned i = 0; i < policy->masked->len; i++)
        add_kept(conf, policy, GUARD_CONF_COVERED, policy->masked->pdata[i]);
    add_all(conf, GUARD_CONF_GIT_CONFIG, policy->guard.git_configs);
    add_all(conf, GUARD_CONF_GIT_SCRIPT, policy->guard.git_scripts);
    add_all(conf, GUARD_CONF_AUTORUN, policy->guard.autorun);
    add_all(conf, GUARD_CONF_NAME_RULE, policy->guard.name_rules);
    add_all(conf, GUARD_CONF_CONTENT_RULE, policy->guard.content_rules);
    return conf;
}

static bool
start(Helper *guard, const GString *conf, const JailPrograms *programs, int diagnostics,
      const int extras[2], GError **error)
{
    g_autofree char *program = g_build_filename(programs->libexec, "slop-guard", NULL);
    g_autofd int input = helper_memory_file(conf->str, conf->len, error);
    HelperStart how = {
        .argv = (const char *[]){program, NULL},
        .input = input,
        .output = -1,
        .diagnostics = diagnostics,
        .extras = extras,
        .extra_count = 2,
    };
    return input >= 0 && helper_start(guard, &how, error);
}

bool
guarding_is_needed(const Policy *policy)
{
    return policy->guard.project != NULL || (policy->is_nested && policy->guard.exchange != NULL);
}

bool
guarding_start(Helper *guard, const Policy *policy, const JailPrograms *programs, int diagnostics,
               int *init, GError **error)
{
    if (policy->is_nested)
        init = NULL;
    if (init != NULL && !store_create(policy->guard.store, policy->guard.project, error))
        return false;

    int ends[2] = {-1, -1};
    if (init != NULL && !channel_pair(ends)) {
        g_set_error(error, JAIL_ERROR, 0, "cannot start the guard: %m.");
        return false;
    }
    g_autofd int guards_end = ends[0];
    if (init != NULL)
        *init = ends[1];

    g_autoptr(GString) conf = write_conf(policy, init != NULL);
    return start(guard, conf, programs, diagnostics, (int[]){guards_end, policy->guard.findings},
                 error);
}

/* If the project has been moved, its next launch finds the journal. */
bool
guarding_recover(Helper *guard, const Policy *policy, const JailPrograms *programs, int diagnostics)
{
    g_autoptr(Store) store = store_read(policy->guard.store);
    g_autoptr(GString) conf = write_conf(policy, true);
    conf_add(conf, GUARD_CONF_RECOVER, "");
    return store_is_in_place(store) && g_str_equal(store->project, policy->guard.project) &&
           start(guard, conf, programs, diagnostics, (int[]){-1, -1}, NULL);
}

static void
read_files(const GString *report, const char *key, GPtrArray *files)
{
    for (const char *value = NULL; (value = conf_next(report, key, value)) != NULL;) {
        g_auto(GStrv) parts = g_strsplit(value, "\t", 2);
        if (g_strv_length(parts) == 2)
            link_list_add(files, parts[1], parts[0]);
    }
}

void
guarding_read_report(int fd, Survey *survey)
{
    g_autoptr(GString) report = conf_read(fd);
    if (report == NULL)
        return;
    read_files(report, REPORT_MASKED, survey->masked);
    read_files(report, REPORT_TRACKED, survey->tracked);
    for (const char *text = NULL; (text = conf_next(report, REPORT_WARNING, text)) != NULL;)
        g_ptr_array_add(survey->warnings, g_strdup(text));
}

Survey *
survey_new(void)
{
    Survey *survey = g_new(Survey, 1);
    *survey = (Survey){link_list_new(), link_list_new(), g_ptr_array_new_with_free_func(g_free)};
    return survey;
}

void
survey_free(Survey *survey)
{
    g_ptr_array_unref(survey->masked);
    g_ptr_array_unref(survey->tracked);
    g_ptr_array_unref(survey->warnings);
    g_free(survey);
}
