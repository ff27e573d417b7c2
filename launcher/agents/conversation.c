#include "launcher/agents/conversation.h"

#include <string.h>

#include "launcher/host/formats/formats.h"
#include "vault/error.h"

#define UUID "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

/* The one that codex.c has pinned. */
static char *
find_codex_provider(const Policy *policy)
{
    g_autoptr(GRegex) pin =
        g_regex_new("^model_provider = \"([a-z-]+)\"$", G_REGEX_MULTILINE, 0, NULL);
    for (unsigned i = 0; i < policy->texts->len; i++) {
        const Link *file = policy->texts->pdata[i];
        g_autoptr(GMatchInfo) match = NULL;
        if (path_is_within(file->path, "/etc/codex") && g_regex_match(pin, file->text, 0, &match))
            return g_match_info_fetch(match, 1);
    }
    return NULL;
}

/* On a terminal it takes another model by itself. `opencode run` fails, and does not say why. */
static bool
check_opencode_provider(const Resume *resume, const Policy *policy, const char *provider,
                        GError **error)
{
    const char *text = g_environ_getenv(policy->environment, "OPENCODE_CONFIG_CONTENT");
    json_auto_t *config = json_loads(text != NULL ? text : "{}", 0, NULL);
    const json_t *enabled = json_object_get(config, "enabled_providers");
    bool is_usable = enabled == NULL || *provider == '\0';
    for (size_t i = 0; i < json_array_size(enabled); i++)
        is_usable |= g_strcmp0(json_string_value(json_array_get(enabled, i)), provider) == 0;

    bool is_run = false;
    for (unsigned i = 0; i < resume->words->len; i++) {
        const char *word = resume->words->pdata[i];
        is_run |= g_str_equal(word, "run");
        is_usable |= g_str_has_prefix(word, "-m") || g_str_has_prefix(word, "--model");
    }
    return is_usable || !is_run ||
           fail_with(
               error,
               "the conversation has a model of %s, which this launch cannot use. Give opencode another, with --model PROVIDER/MODEL.",
               provider);
}

static const ConversationFormat formats[] = {
    {"claude", "projects", .pattern = "[A-Za-z0-9_-]+/(" UUID ")\\.jsonl", .depth = 1,
     .has_folder = true, .option = "--resume", .naming = LIST("--resume", "-r"),
     .latest = LIST("--continue", "-c"),
     .refused = "--from-pr --teleport --cloud -r?* -c?* -pr* -pc* -v",
     .verbs =
         "agents attach auth doctor import install logs mcp plugin plugins purge respawn rm setup-token stop update"},
    {"codex", "sessions", .pattern = "[0-9/]+/rollout-[0-9T-]{19}-(" UUID ")(?:_" UUID ")?\\.jsonl",
     .depth = 3, .directory = LIST("--cd=", "-C"), .latest = LIST("--last"),
     .refused = "review login logout mcp app-server help --cloud -V",
     .reasoning = "\"payload\":{\"type\":\"reasoning",
     .provider_keys = LIST("model_provider", "model_provider_id"),
     .find_provider = find_codex_provider},
    {"opencode", "data/opencode", .database = "opencode.db", .option = "--session",
     .naming = LIST("--session", "-s"), .latest = LIST("--continue", "-c"),
     .refused = "--attach -s?* -c?* -v",
     .verbs =
         "acp agent attach auth db debug export github import mcp models plugin pr providers serve session stats upgrade web",
     .check_provider = check_opencode_provider},
    {"pi", "sessions", .pattern = "--[^/]*--/[0-9TZ-]+_(" CONVERSATION_ID ")\\.jsonl", .depth = 1,
     .is_opened_by_path = true, .option = "--session", .fork = "--fork",
     .naming = LIST("--session", "--session-id", "--fork"),
     .latest = LIST("--continue", "-c", "--resume", "-r"),
     .refused = "--no-session --session-dir -v", .verbs = pi_subcommands},
};

static const char *const codex_options_with_value[] = {
    "-a",
    "--ask-for-approval",
    "-C",
    "--cd",
    "-c",
    "--config",
    "-i",
    "--image",
    "-m",
    "--model",
    "-o",
    "--output-last-message",
    "-p",
    "--profile",
    "-s",
    "--sandbox",
    "--add-dir",
    "--color",
    "--cyber-access-program",
    "--disable",
    "--enable",
    "--env",
    "--local-provider",
    "--output-schema",
    "--remote",
    "--remote-auth-token-env",
    "--thread-source",
    NULL,
};

const ConversationFormat *
conversation_format(const Agent *agent, GError **error)
{
    for (size_t i = 0; !agent->is_defined && i < G_N_ELEMENTS(formats); i++)
        if (g_str_equal(formats[i].agent, agent->name))
            return &formats[i];
    return fail_null(
        error,
        "slop does not know how %s keeps its conversations. --continue-from works with claude, codex, opencode and pi.",
        agent->name);
}

static void
keep(Resume *resume, const char *word)
{
    g_ptr_array_add(resume->words, g_strdup(word));
}

static bool
is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0';
}

/* Returns the words from "--" on. */
static char **
read_options(Resume *resume, const ConversationFormat *format, char **words)
{
    resume->gap = 1;
    resume->option = format->option;
    for (; *words != NULL && !g_str_equal(*words, "--"); words++) {
        g_auto(GStrv) parts = g_strsplit(*words, "=", 2);
        if (parts[0] == NULL || !g_strv_contains(format->naming, parts[0])) {
            if (!g_strv_contains(format->latest, *words))
                keep(resume, *words);
            continue;
        }
        if (g_strcmp0(parts[0], format->fork) == 0)
            resume->option = format->fork;
        g_free(resume->wanted);
        resume->wanted = g_strdup(parts[1] != NULL                           ? parts[1]
                                  : words[1] != NULL && !is_option(words[1]) ? *++words
                                                                             : NULL);
    }
    return words;
}

/* codex [exec] [resume|fork [ID]] [PROMPT], with options anywhere. "exec resume" takes fewer of
 * them than "exec", so a verb that is added here comes after them all. Returns as above. */
static char **
read_verbs(Resume *resume, const ConversationFormat *format, char **words)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    bool is_latest = false;
    for (; *words != NULL && !g_str_equal(*words, "--"); words++) {
        bool may_be_verb = resume->gap == 0 && operands->len == 0;
        if (g_strv_contains(format->latest, *words)) {
            is_latest = true;
        } else if (g_strv_contains(codex_options_with_value, *words) && words[1] != NULL) {
            /* As one word, or a list of images would take in the verb. */
            g_ptr_array_add(resume->words, g_strconcat(words[0], "=", words[1], NULL));
            words++;
        } else if (may_be_verb && g_strv_contains(LIST("resume", "fork"), *words)) {
            keep(resume, *words);
            resume->gap = resume->words->len;
        } else if (is_option(*words) ||
                   (may_be_verb && g_strv_contains(LIST("exec", "e"), *words))) {
            keep(resume, *words);
        } else {
            g_ptr_array_add(operands, *words);
        }
    }

    if (resume->gap == 0) {
        resume->option = "resume";
        resume->gap = resume->words->len;
    } else if (!is_latest && operands->len > 0) {
        resume->wanted = g_strdup(g_ptr_array_steal_index(operands, 0));
    }
    for (unsigned i = 0; i < operands->len; i++)
        keep(resume, operands->pdata[i]);
    return words;
}

bool
resume_read(Resume *resume, const ConversationFormat *format, char **command, GError **error)
{
    *resume = (Resume){g_ptr_array_new_with_free_func(g_free)};
    keep(resume, command[0]);
    char **rest = (format->option != NULL ? read_options : read_verbs)(resume, format, command + 1);
    for (unsigned i = 1; i < resume->words->len; i++) {
        const char *word = resume->words->pdata[i];
        g_autofree char *name =
            g_strndup(word, is_option(word) ? strcspn(word, "=") : strlen(word));
        if (is_among(name, "-h --help --version") || is_among(name, format->refused) ||
            (format->verbs != NULL && g_strcmp0(word, command[1]) == 0 &&
             is_among(word, format->verbs)))
            return fail_with(
                error,
                "with %s, %s would not resume the conversation. Leave out that or --continue-from.",
                name, format->agent);
    }
    for (; *rest != NULL; rest++)
        keep(resume, *rest);
    return true;
}

void
resume_clear(Resume *resume)
{
    g_clear_pointer(&resume->words, g_ptr_array_unref);
    g_clear_pointer(&resume->wanted, g_free);
}

void
resume_move(Resume *resume, const ConversationFormat *format, const char *directory)
{
    if (format->fork != NULL)
        resume->option = format->fork;
    if (format->directory == NULL)
        return;
    for (unsigned i = 0; i < resume->words->len; i++)
        for (const char *const *option = format->directory; *option != NULL; option++)
            if (g_str_has_prefix(resume->words->pdata[i], *option))
                return;
    g_ptr_array_insert(resume->words, (int)resume->gap++,
                       g_strconcat(format->directory[0], directory, NULL));
}

GStrv
resume_command(const Resume *resume, const char *name)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (unsigned i = 0; i < resume->gap; i++)
        g_strv_builder_add(builder, resume->words->pdata[i]);
    if (resume->option != NULL)
        g_strv_builder_add(builder, resume->option);
    g_strv_builder_add(builder, name);
    for (unsigned i = resume->gap; i < resume->words->len; i++)
        g_strv_builder_add(builder, resume->words->pdata[i]);
    return g_strv_builder_end(builder);
}

static const char *
word_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL && strchr(text, ' ') == NULL ? text : "";
}

/* The first line that names a folder decides. codex has its members in a payload. */
char *
conversation_describe(const void *data, GError **error)
{
    const ConversationText *text = data;
    const char *end = text->bytes + text->length;
    for (const char *line = text->bytes, *stop;
         (stop = memchr(line, '\n', (size_t)(end - line))) != NULL; line = stop + 1) {
        json_auto_t *entry = json_loadb(line, (size_t)(stop - line), JSON_ALLOW_NUL, NULL);
        const json_t *payload = json_object_get(entry, "payload");
        const json_t *members = payload != NULL ? payload : entry;
        const char *folder = json_string_value(json_object_get(members, "cwd"));
        if (folder == NULL)
            continue;

        const json_t *base = json_object_get(members, "history_base");
        return g_strdup_printf(
            "%s %s %s %" JSON_INTEGER_FORMAT " %s",
            json_is_object(json_object_get(members, "source")) ? "subagent" : "main",
            word_at(members, "model_provider"), word_at(base, "thread_id"),
            json_integer_value(json_object_get(base, "end_byte_offset")), folder);
    }
    return g_strdup("");
}
