#include "launcher/run/continue/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "launcher/host/say.h"
#include "launcher/run/continue/transcripts.h"

#define BASE_LENGTH "\"end_byte_offset\":%ju}" /* in a fork of codex's */

#define BASE_ID "\"history_base\":{\"thread_id\":\""

#define FOLDER_DEPTH_MAX 8 /* beside a conversation */
#define BASES_MAX 256      /* forks of forks */
#define BRANCHES_MAX 64    /* of one conversation, in one state directory */
#define NEW_DIGITS 12      /* at the end of a branch's id */

/* What conversation_describe says. */
typedef struct {
    bool is_main;
    char *provider;
    char *base; /* or "" */
    guint64 base_length;
    char *folder; /* NULL if it is no conversation */
} Head;

static void
head_clear(Head *head)
{
    g_free(head->provider);
    g_free(head->base);
    g_free(head->folder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Head, head_clear)

void
handover_clear(Handover *handover)
{
    g_free(handover->spelled);
    g_free(handover->source);
    g_free(handover->target);
    g_clear_pointer(&handover->pattern, g_regex_unref);
    g_clear_pointer(&handover->files, g_ptr_array_unref);
    g_free(handover->branch);
}

/* The id of the conversation at @path, or NULL if none has such a path. The caller owns it. */
static char *
id_at(const Handover *handover, const char *path)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(handover->pattern, path, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool
describe(const ConversationText *text, const char *path, Head *head, GError **error)
{
    g_autofree char *line = confined_call(conversation_describe, text, path, error);
    g_auto(GStrv) words = line != NULL ? g_strsplit(line, " ", 5) : NULL;
    if (words != NULL && g_strv_length(words) == 5 && g_path_is_absolute(words[4]))
        *head = (Head){g_str_equal(words[0], "main"), g_strdup(words[1]), g_strdup(words[2]),
                       g_ascii_strtoull(words[3], NULL, 10), g_strdup(words[4])};
    return line != NULL;
}

/* Only the child touches the mapping, and only as far as it needs to. */
static bool
describe_file(int store, const char *path, Head *head, GError **error)
{
    g_autofd int fd = host_open_below(store, path, O_RDONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_with(error, "cannot read %s: %m", path);
    size_t length = (size_t)MIN(status.st_size, TRANSCRIPTS_SIZE_MAX);
    void *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return length == 0 || fail_with(error, "cannot read %s: %m", path);
    bool is_described = describe(&(ConversationText){bytes, length}, path, head, error);
    munmap(bytes, length);
    return is_described;
}

static bool
choose_file(Handover *handover, int store, const GPtrArray *listed, GError **error)
{
    for (unsigned i = 0; i < listed->len && !lookup_is_settled(handover->lookup); i++) {
        const char *path = ((const Transcript *)listed->pdata[i])->path;
        g_autofree char *id = id_at(handover, path);
        g_auto(Head) head = {0};
        if (id == NULL || !lookup_wants(handover->lookup, id, path))
            continue;
        if (!describe_file(store, path, &head, error) ||
            (head.is_main &&
             !lookup_offer(handover->lookup, id, path, head.provider, head.folder, error)))
            return false;
    }
    return lookup_require(handover->lookup, handover->spelled, error);
}

static const char *
find_base(const Handover *handover, const GPtrArray *listed, const char *id)
{
    g_autofree char *ending = g_strconcat(id, ".jsonl", NULL);
    for (unsigned i = 0; g_uuid_string_is_valid(id) && i < listed->len; i++) {
        const char *path = ((const Transcript *)listed->pdata[i])->path;
        if (g_str_has_suffix(path, ending) && g_regex_match(handover->pattern, path, 0, NULL))
            return path;
    }
    return NULL;
}

/* codex resumes a conversation only with the provider that it names. */
static bool
change_provider(const ConversationFormat *format, const Policy *policy, Transcript *file,
                const char *old, GError **error)
{
    g_autofree char *provider =
        format->find_provider != NULL ? format->find_provider(policy) : NULL;
    for (const char *const *key = format->provider_keys; provider != NULL && *key != NULL; key++) {
        g_autofree char *before = g_strdup_printf("\"%s\":\"%s\"", *key, old);
        g_autofree char *after = g_strdup_printf("\"%s\":\"%s\"", *key, provider);
        if (!transcript_replace(file, before, after, error))
            return false;
    }
    return true;
}

/* A provider encrypts a model's reasoning for one customer, and refuses it from another. So each
 * Account's gets a type that the agent passes over, until it is back there. */
static bool
swap_reasoning(const Handover *handover, Transcript *file, GError **error)
{
    const char *start = handover->format->reasoning;
    if (start == NULL)
        return true;
    g_autofree char *plain = g_strconcat(start, "\"", NULL);
    g_autofree char *sources = g_strconcat(start, " of ", handover->lookup->from, "\"", NULL);
    g_autofree char *receivers = g_strconcat(start, " of ", handover->receiver, "\"", NULL);
    return transcript_replace(file, plain, sources, error) &&
           transcript_replace(file, receivers, plain, error);
}

/* Reads up to @length bytes at @path, and then its base. A fork of codex's has only what came
 * after it, and of its base only what came before it is taken. @path may be NULL. */
static Transcript *
read_with_bases(Handover *handover, const Policy *policy, int store, const GPtrArray *listed,
                const char *path, guint64 length, GError **error)
{
    g_auto(Head) head = {0};
    Transcript *file = NULL;
    if (path != NULL && handover->required++ <= BASES_MAX) {
        if ((file = transcripts_read(handover->files, store, path, error)) == NULL)
            return NULL;
        g_string_truncate(file->text, length);
        if (!describe(&(ConversationText){file->text->str, file->text->len}, path, &head, error))
            return NULL;
    }
    if (head.folder == NULL || !lookup_is_projects(handover->lookup, head.folder, &(bool){false}))
        return fail_null(
            error,
            "conversation %s is a fork of one that %s does not have in this project. Name another.",
            handover->lookup->id, handover->lookup->from);
    if (!change_provider(handover->format, policy, file, head.provider, error) ||
        !swap_reasoning(handover, file, error))
        return NULL;
    if (*head.base == '\0')
        return file;

    const Transcript *base =
        read_with_bases(handover, policy, store, listed, find_base(handover, listed, head.base),
                        head.base_length, error);
    if (base == NULL)
        return NULL;
    g_autofree char *before = g_strdup_printf(BASE_LENGTH, (uintmax_t)head.base_length);
    g_autofree char *after = g_strdup_printf(BASE_LENGTH, (uintmax_t)base->text->len);
    return transcript_replace(file, before, after, error) ? file : NULL;
}

/* Subagents' conversations, and long results of tools, which it names by their full paths. */
static bool
read_folder(Handover *handover, int store, GError **error)
{
    g_autofree char *folder =
        g_strndup(handover->lookup->path, strlen(handover->lookup->path) - strlen(".jsonl"));
    g_autoptr(GPtrArray) listed = transcripts_list(store, folder, FOLDER_DEPTH_MAX, error);
    for (unsigned i = 0; listed != NULL && i < listed->len; i++)
        if (transcripts_read(handover->files, store, ((const Transcript *)listed->pdata[i])->path,
                             error) == NULL)
            return false;

    g_autofree char *before = g_build_filename(handover->spelled, folder, NULL);
    g_autofree char *after = g_build_filename(handover->target, folder, NULL);
    for (unsigned i = 0; listed != NULL && i < handover->files->len; i++)
        if (!transcript_replace(handover->files->pdata[i], before, after, error))
            return false;
    return listed != NULL;
}

/* The new id follows from the old one, so that another try finds the same branch. A UUID keeps its
 * length, on which codex's offsets depend. Any other id could be a word of the text. */
static bool
rename_conversation(Handover *handover, GError **error)
{
    g_autofree char *before =
        handover->branch != NULL ? handover->branch : g_strdup(handover->lookup->id);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, before, -1);
    bool is_uuid = g_uuid_string_is_valid(before);
    handover->branch = g_strdup_printf("%.*s%.*s", (int)strlen(before) - (is_uuid ? NEW_DIGITS : 0),
                                       before, NEW_DIGITS, hash);

    for (unsigned i = 0; i < handover->files->len; i++) {
        Transcript *file = handover->files->pdata[i];
        if (i > 0 && i < handover->required)
            continue;
        g_autofree char *path = g_steal_pointer(&file->path);
        g_autofree char *ending = g_strconcat(before, ".jsonl", NULL);
        const char *at = g_strrstr(path, is_uuid ? before : ending);
        file->path = g_strdup_printf("%.*s%s%s", (int)(at - path), path, handover->branch,
                                     at + strlen(before));
        if (is_uuid && !transcript_replace(file, before, handover->branch, error))
            return false;
    }

    /* After a revert, its base is a file of its own id, which keeps that. */
    g_autofree char *renamed = g_strconcat(BASE_ID, handover->branch, NULL);
    g_autofree char *base = g_strconcat(BASE_ID, handover->lookup->id, NULL);
    return transcript_replace(handover->files->pdata[0], renamed, base, error);
}

static const char *
id_in_target(const Handover *handover)
{
    return handover->branch != NULL ? handover->branch : handover->lookup->id;
}

/* Whether the agent could take another of the @listed files for the conversation. It goes by one
 * that it @has_already, and not by that one's bases. */
static bool
is_id_taken(const Handover *handover, const GPtrArray *listed, bool has_already)
{
    for (unsigned i = 0; i < listed->len; i++) {
        const char *path = ((const Transcript *)listed->pdata[i])->path;
        g_autofree char *id = id_at(handover, path);
        bool is_other = g_strcmp0(id, id_in_target(handover)) == 0;
        for (unsigned j = 0; is_other && has_already && j < handover->required; j++)
            is_other = !g_str_equal(path, ((const Transcript *)handover->files->pdata[j])->path);
        if (is_other)
            return true;
    }
    return false;
}

static GPtrArray *
list_store(const Handover *handover, int store, const char *name, GError **error)
{
    GPtrArray *listed = transcripts_list(store, "", handover->format->depth, error);
    if (listed == NULL)
        g_prefix_error(error, "in %s, ", name);
    return listed;
}

/* If both sides have gone on, the target keeps its own, and gets this one under another id. */
static bool
find_room(Handover *handover, GError **error)
{
    g_autofd int store = path_open_real(handover->target, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) listed = list_store(handover, store, handover->target, error);
    if (listed == NULL)
        return false;
    for (unsigned i = 1; i < handover->required; i++) {
        const Transcript *base = handover->files->pdata[i];
        if (transcript_compare(base, store) == TRANSCRIPT_OTHER)
            return fail_with(
                error, "conversation %s is a fork of %s/%s, which differs here. Move that away.",
                handover->lookup->id, handover->target, base->path);
    }

    for (unsigned i = 0; i < BRANCHES_MAX; i++) {
        TranscriptMatch match = transcript_compare(handover->files->pdata[0], store);
        handover->is_behind = match == TRANSCRIPT_AHEAD;
        if (match != TRANSCRIPT_OTHER && !(match == TRANSCRIPT_BEHIND && handover->is_busy) &&
            !is_id_taken(handover, listed, match != TRANSCRIPT_MISSING))
            return true;
        if (!rename_conversation(handover, error))
            return false;
    }
    return fail_with(error,
                     "something else is in the place of conversation %s in %s. Move that away.",
                     handover->lookup->id, handover->target);
}

bool
handover_read(Handover *handover, const Policy *policy, GError **error)
{
    g_autofree char *whole = g_strconcat("\\A", handover->format->pattern, "\\z", NULL);
    handover->pattern = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    handover->files = transcripts_new();
    g_autofd int store = path_open_real(handover->source, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) listed = list_store(handover, store, handover->spelled, error);
    return listed != NULL && choose_file(handover, store, listed, error) &&
           read_with_bases(handover, policy, store, listed, handover->lookup->path,
                           TRANSCRIPTS_SIZE_MAX, error) != NULL &&
           (!handover->format->has_folder || read_folder(handover, store, error)) &&
           find_room(handover, error);
}

char *
handover_name(const Handover *handover)
{
    const Transcript *own = handover->files->pdata[0];
    return handover->format->is_opened_by_path ? g_build_filename(handover->target, own->path, NULL)
                                               : g_strdup(id_in_target(handover));
}

/* Its own file comes last: until then the agent sees nothing of it. */
bool
handover_write(Handover *handover, int store, GError **error)
{
    for (unsigned i = handover->files->len; i-- > 0;) {
        const Transcript *file = handover->files->pdata[i];
        if (transcript_put(file, store))
            continue;
        if (errno != EEXIST || i < handover->required)
            return fail_with(error, "cannot write %s/%s: %m", handover->target, file->path);
        say("warning: %s/%s differs from that of %s, and stays as it is.", handover->target,
            file->path, handover->lookup->from);
    }
    g_ptr_array_set_size(handover->files, 0);
    return true;
}
