#include "launcher/policy/administrator.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "launcher/agents/setup.h"
#include "launcher/host/outside.h"
#include "launcher/host/toolchain.h"

#define ENTRIES_MAX 200
#define FILE_SIZE_MAX (4 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static char *
source_of(const Request *request, const char *path)
{
    return g_strconcat(request->places->policy_root, path, NULL);
}

/* Entry by entry, since slop adds files of its own there, and since each may be a link. */
static bool
list(GPtrArray *files, const Request *request, const char *folder, GError **error)
{
    g_autofree char *source = source_of(request, folder);
    if (access(source, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    g_autoptr(GDir) entries = g_dir_open(source, 0, NULL);
    if (entries == NULL)
        return setup_refuse_managed(folder, "it cannot be listed", error);

    for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autofree char *there = source_of(request, path);
        if (files->len == ENTRIES_MAX)
            return setup_refuse_managed(
                folder, "it has more than " G_STRINGIFY(ENTRIES_MAX) " entries", error);
        if (outside_is_tainted(request->exposure, there))
            return setup_refuse_managed(path, "it leads to where a Jail could have written", error);
        if (g_str_has_suffix(name, ".d") && g_file_test(there, G_FILE_TEST_IS_DIR)) {
            if (!list(files, request, path, error))
                return false;
        } else if (access(there, F_OK) == 0 || errno != ENOENT) {
            g_autofree char *text = outside_read(request->exposure, there, FILE_SIZE_MAX);
            bool is_text = text != NULL && g_utf8_validate(text, -1, NULL);
            size_t mark =
                is_text && g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
            link_list_add(files, path, is_text ? text + mark : NULL);
        }
    }
    return true;
}

GPtrArray *
administrator_list(const Request *request, const Agent *agent, GError **error)
{
    g_autoptr(GPtrArray) files = link_list_new();
    return agent->policy_folder == NULL || list(files, request, agent->policy_folder, error)
               ? g_steal_pointer(&files)
               : NULL;
}

/* In JSON or TOML: a command or its arguments, and a full path in those. */
#define COMMAND_PATTERN                                                                            \
    "\\b(?:command|args|path|\\w+Helper)\"?\\s*[:=]\\s*(\"(?:\\\\.|[^\"\\\\])*+\"|'[^']*'|\\[[^\\]]*\\])"
#define PATH_PATTERN "(?<=[\\s\"'])/[\\w./+@-]+"
#define SCRIPT_PATTERN "\\.(?:[cm]?js|p[ly]|rb|sh|ts)$"

/* An agent carries on past a hook that is not there. */
static void
grant_programs(const Toolchain *toolchain, const char *text)
{
    g_autoptr(GRegex) commands = g_regex_new(COMMAND_PATTERN, 0, 0, NULL);
    g_autoptr(GRegex) paths = g_regex_new(PATH_PATTERN, 0, 0, NULL);
    g_autoptr(GMatchInfo) command = NULL;
    for (g_regex_match(commands, text, 0, &command); g_match_info_matches(command);
         g_match_info_next(command, NULL)) {
        g_autofree char *words = g_match_info_fetch(command, 1);
        g_autoptr(GMatchInfo) word = NULL;
        for (g_regex_match(paths, words, 0, &word); g_match_info_matches(word);
             g_match_info_next(word, NULL)) {
            g_autofree char *path = g_match_info_fetch(word, 0);
            if (g_regex_match_simple(SCRIPT_PATTERN, path, 0, 0))
                toolchain_grant(toolchain, path);
            toolchain_grant_program(toolchain, path);
        }
    }
}

bool
administrator_grant(Policy *policy, const Request *request, GError **error)
{
    for (const Agent *const *agent = agents; *agent != NULL; agent++) {
        if (request->agent != NULL && !policy->may_nest &&
            !g_str_equal((*agent)->name, request->agent->name))
            continue;
        g_autoptr(GPtrArray) files = administrator_list(request, *agent, error);
        if (files == NULL)
            return false;

        for (unsigned i = 0; i < files->len; i++) {
            const Link *file = files->pdata[i];
            g_autofree char *source = source_of(request, file->path);
            g_autofree char *real = path_real(source);
            g_autofree char *original = g_strconcat(PLACES_POLICY_ORIGINALS, file->path, NULL);
            policy_grant(policy, GRANT_READ, real, file->path);
            if (policy->may_nest)
                policy_grant(policy, GRANT_READ, real, original);
            if (file->text != NULL && !g_str_has_suffix(real, ".md"))
                grant_programs(&(Toolchain){policy, request->exposure, request->project->root},
                               file->text);
        }
    }
    return true;
}
