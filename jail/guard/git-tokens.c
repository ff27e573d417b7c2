#include "jail/guard/git-tokens.h"

#include <fcntl.h>
#include <string.h>

#include "jail/gate/post.h"
#include "jail/guard/git-config.h"
#include "jail/guard/host.h"
#include "jail/guard/report.h"
#include "jail/guard/rules.h"
#include "jail/guard/view.h"

#define MARK " # slop-masked "
#define USER_NAME_MAX 19 /* a longer one in a web address is taken for a token */

static const char *post;

/* The length of the first line, with those that it is continued on, and without its end. */
static size_t
line_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    while (text[length] == '\n' &&
           (g_strrstr_len(text + length - MIN(length, 2), 3, "\\\n") != NULL ||
            (length >= 2 && strncmp(text + length - 2, "\\\r", 2) == 0)))
        length += 1 + strcspn(text + length + 1, "\n");
    return length;
}

static void
drop_logins(GString *line)
{
    for (char *at = line->str; (at = strstr(at, "://")) != NULL;) {
        bool is_web = at > line->str && (at[-1] == 'p' || at[-1] == 's');
        at += strlen("://");
        const char *end = memrchr(at, '@', strcspn(at, "/ \t"));
        size_t length = end != NULL ? (size_t)(end - at) : 0;
        if (memchr(at, ':', length) != NULL || (is_web && length > USER_NAME_MAX))
            g_string_erase(line, at - line->str, (gssize)length + 1);
    }
}

/* A credential helper is often a line of shell that prints "password=". */
static bool
names_a_secret(const char *line)
{
    static const char *const words[] = {"extraheader", "password", "pass",   "token",
                                        "secret",      "apikey",   "api-key"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        for (const char *at = line; (at = strcasestr(at, words[i])) != NULL;) {
            bool is_program = at - line >= 3 && g_ascii_strncasecmp(at - 3, "askpass", 7) == 0;
            at += strlen(words[i]);
            if (at[strspn(at, " \t")] == '=' && !is_program)
                return true;
        }
    }
    return false;
}

/* What the Jail sees in place of the secret @line with this @number; NULL if it is none. */
static char *
hide_line(const char *line, unsigned number)
{
    g_autoptr(GString) shown = g_string_new(line);
    drop_logins(shown);
    if (names_a_secret(shown->str) || rules_judge_content("config", shown->str, shown->len) != NULL)
        g_string_assign(shown, line[strspn(line, " \t")] == '[' ? "[slop-masked]" : "");
    else if (shown->len == strlen(line))
        return NULL;
    return g_strdup_printf("%s" MARK "%u", g_strchomp(shown->str), number);
}

/* Adds each line that is hidden to @originals, if that is given, under what stands for it. */
static GString *
hide(const GString *real, GHashTable *originals)
{
    g_autoptr(GString) shown = g_string_new(NULL);
    unsigned count = 0;
    for (const char *at = real->str; *at != '\0'; at += *at == '\n') {
        g_autofree char *line = g_strndup(at, line_length(at));
        g_autofree char *hidden = hide_line(line, count + 1);
        at += strlen(line);
        count += hidden != NULL;
        g_string_append_c(g_string_append(shown, hidden != NULL ? hidden : line), '\n');
        if (hidden != NULL && originals != NULL)
            g_hash_table_insert(originals, g_steal_pointer(&hidden), g_steal_pointer(&line));
    }
    return count > 0 ? g_steal_pointer(&shown) : NULL;
}

GString *
git_tokens_hide(const GString *real)
{
    return hide(real, NULL);
}

/* Otherwise a line that ends in a backslash could take a secret into the user's name. */
static bool
stands_alone(const GString *before)
{
    g_autofree char *probe = g_strconcat(before->str, "[probe]\nprobe\n", NULL);
    g_autoptr(GPtrArray) entries = git_config_parse(probe, strlen(probe));
    return entries != NULL && entries->len > 0 &&
           git_entry_is(entries->pdata[entries->len - 1], "probe", "probe");
}

GString *
git_tokens_restore(const GString *changed, const GString *real)
{
    g_autoptr(GHashTable) originals =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    G_GNUC_UNUSED g_autoptr(GString) shown = hide(real, originals);
    g_autoptr(GString) merged = g_string_new(NULL);
    for (const char *at = changed->str; *at != '\0'; at += *at == '\n') {
        g_autofree char *line = g_strndup(at, line_length(at));
        const char *original = g_hash_table_lookup(originals, line);
        if (original != NULL && !stands_alone(merged))
            return NULL;
        at += strlen(line);
        g_string_append_c(g_string_append(merged, original != NULL ? original : line), '\n');
        g_hash_table_remove(originals, line);
    }
    return g_steal_pointer(&merged);
}

void
git_tokens_init(const char *given)
{
    post = given;
}

static char *
copy_of(const char *folder, guint64 inode)
{
    return g_strdup_printf("%s/git-config-%" G_GUINT64_FORMAT, folder, inode);
}

bool
git_tokens_are_covered(guint64 inode)
{
    g_autofree char *copy = copy_of(post, inode);
    g_autofd int fd = host_open_own(copy, O_PATH);
    return fd >= 0;
}

bool
git_tokens_cover(const char *path)
{
    struct statx status;
    g_autofd int fd = host_open(path, O_RDONLY);
    g_autoptr(GString) real = host_read_fd(fd, GIT_CONFIG_SIZE_MAX);
    g_autoptr(GString) shown = real != NULL ? git_tokens_hide(real) : NULL;
    if (post == NULL || real == NULL || !host_stat_below(fd, "", &status) ||
        (shown == NULL && !git_tokens_are_covered(status.stx_ino)))
        return shown != NULL;

    g_autofree char *copy = copy_of(post, status.stx_ino);
    g_autofree char *inside = copy_of(POST_INSIDE, status.stx_ino);
    g_autofd int file = host_open_own(copy, O_WRONLY | O_CREAT);
    if (!host_overwrite(file, shown != NULL ? shown : real) ||
        (shown != NULL && !views_replace(path, inside)))
        report_failure("hide the tokens in", path);
    return shown != NULL;
}
