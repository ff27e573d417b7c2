#include "jail/guard/git/needs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "jail/guard/git/directory.h"
#include "jail/guard/git/sources.h"
#include "jail/guard/report.h"
#include "jail/guard/view.h"
#include "jail/policy/git/inside.h"
#include "jail/policy/git/keys.h"
#include "jail/sys/conf.h"
#include "jail/sys/host.h"
#include "jail/sys/path.h"

#define NEEDS_MAX 100           /* of one repository */
#define REPOSITORIES_MAX 100000 /* then all are forgotten */
#define CLOCK_LAG_NANOSECONDS_MAX 200000000
#define CLOCK_POLL_MICROSECONDS 250

#define ON_BRANCH "ref: refs/heads/"
#define RECEIVER "receive-pack" /* the git at a push's other end; it is given the path */

/* What a caller does, and what must not go on without a file. */
enum {
    ACT_COMMIT = 1,
    ACT_PUSH = 2,
    ACT_ANY = ACT_COMMIT | ACT_PUSH,
};

typedef struct {
    char *path;
    char *condition; /* of the includeIf that leads to it; or NULL */
    unsigned stops;
} Need;

/* A repository that is being read. */
typedef struct {
    GArray *needs;
    const char *top;
    int includes_left;
    const char *condition; /* for the Needs that are being added */
} NeedSearch;

typedef struct {
    const char *path;
    gint64 time; /* in nanoseconds */
} Given;

static GSList *given_trees;      /* the latest first, and "/" for the launch last */
static GHashTable *repositories; /* a git directory's host_identify text to its Needs */

static void
need_clear(void *need)
{
    g_free(((Need *)need)->path);
    g_free(((Need *)need)->condition);
}

void
git_needs_note_grant(const char *path)
{
    Given tree = {path, g_get_real_time() * 1000};
    g_atomic_pointer_set(&given_trees, g_slist_prepend(given_trees, g_memdup2(&tree, sizeof tree)));
}

/* When the Jail got @path. */
static gint64
find_given_time(const char *path)
{
    const GSList *item = g_atomic_pointer_get(&given_trees);
    while (item->next != NULL && !path_is_within(path, ((const Given *)item->data)->path))
        item = item->next;
    return ((const Given *)item->data)->time;
}

void
git_needs_init(void)
{
    git_needs_note_grant("/");
    repositories =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
}

static bool
predates_jail(const char *path)
{
    struct statx status;
    return host_stat(path, &status) && host_nanoseconds(status.stx_ctime) <= find_given_time(path);
}

/* @source is the config or the link that names @path. The links that lead out of the views are
 * followed in the Jail, and those beyond only to see that something is there. */
static void
add_need(NeedSearch *search, const char *source, const char *path, unsigned stops)
{
    g_autofree char *goal = views_find(path) != NULL ? path_real(path) : g_strdup(path);
    if (views_find(goal) != NULL || search->needs->len == NEEDS_MAX)
        return;
    bool may_ask = predates_jail(source);
    g_autofd int fd = may_ask ? host_open_own(goal, O_PATH) : -1;
    if (fd >= 0 || !may_ask)
        g_array_append_vals(search->needs,
                            &(Need){g_steal_pointer(&goal), g_strdup(search->condition), stops}, 1);
}

/* By the name of a @link in a git directory, or among its hooks. */
static unsigned
find_stopped(const char *link)
{
    static const char commit[] = "/(config|config\\.worktree|info|attributes|hooks|"
                                 "(pre-(?!push|receive)[a-z-]+|[a-z-]+-msg)(\\.d(/[^/]*)?)?)$";
    static const char push[] = "/(pre-push|pre-receive|update)(\\.d(/[^/]*)?)?$";
    return g_regex_match_simple(commit, link, G_REGEX_RAW, 0) ? ACT_ANY
           : g_regex_match_simple(push, link, G_REGEX_RAW, 0) ? ACT_PUSH
                                                              : 0;
}

static void
add_links(NeedSearch *search, const char *path, int depth)
{
    g_autoptr(DIR) entries = views_find(path) != NULL ? host_list(path) : NULL;
    if (entries == NULL && views_find(path) != NULL && host_type(path) == S_IFLNK &&
        !g_str_has_suffix(path, ".sample"))
        add_need(search, path, path, find_stopped(path));
    for (const struct dirent *entry; depth > 0 && (entry = host_next(entries)) != NULL;) {
        g_autofree char *below = g_build_filename(path, entry->d_name, NULL);
        if (entry->d_type == DT_LNK || entry->d_type == DT_DIR)
            add_links(search, below, depth - 1);
    }
}

/* With those in a folder such as pre-commit.d. */
static void
add_hooks(NeedSearch *search, const char *folder)
{
    g_autofree char *path = git_sources_resolve(folder, search->top);
    g_autofree char *real = path_real(path);
    add_links(search, real, 2);
}

/* The path in @entry that git would do without if it were missing, or NULL. The caller owns it. */
static char *
find_dispensable(const GitEntry *entry)
{
    if (git_key_is_include(entry) || git_key_names_file(entry) != NULL ||
        git_entry_is(entry, "core", "hookspath"))
        return g_strdup(entry->value);
    g_auto(GStrv) scripts = git_key_list_scripts(entry);
    for (char **script = scripts; *script != NULL; script++)
        if (g_str_equal(entry->section, "filter") && strchr("/~", **script) != NULL)
            return g_strdup(*script);
    return NULL;
}

/* What the launcher has handled, it has brought in, left out for a reason, or warned of. What a
 * config says that the Jail lacks is not for the Jail to hear. */
static void
add_config(NeedSearch *search, const char *path, int depth, bool is_handled)
{
    g_autofree char *real = path_real(path);
    g_autofree char *folder = g_path_get_dirname(path);
    bool may_tell =
        is_handled || views_find(real) != NULL || faccessat(AT_FDCWD, real, R_OK, 0) == 0;
    g_autoptr(GPtrArray) entries = may_tell ? git_config_read(real) : NULL;
    for (unsigned i = 0; entries != NULL && i < entries->len; i++) {
        const GitEntry *entry = entries->pdata[i];
        bool is_include = git_key_is_include(entry);
        g_autofree char *given = find_dispensable(entry);
        if (given == NULL)
            continue;

        g_autofree char *named = git_sources_resolve(given, is_include ? folder : search->top);
        bool is_vital =
            git_key_names_file(entry) == NULL || g_str_equal(entry->name, "attributesfile");
        if (depth == 0)
            search->condition = is_include && predates_jail(real) ? entry->subsection : NULL;
        if (!is_handled)
            add_need(search, real, named, is_vital ? ACT_ANY : 0);
        if (git_entry_is(entry, "core", "hookspath"))
            add_hooks(search, given);
        if (is_include && depth < GIT_INCLUDE_DEPTH_MAX && search->includes_left-- > 0)
            add_config(search, named, depth + 1, is_handled);
    }
    if (depth == 0)
        search->condition = NULL;
}

static void
search_directory(NeedSearch *search, const char *directory)
{
    static const char *const linked[] = {"config", "config.worktree", "hooks", "info"};
    g_autofd int fd = path_open_real(GIT_HANDLED_PATH, O_RDONLY);
    g_autoptr(GString) handled = host_read_fd(fd, GIT_CONFIG_SIZE_MAX);
    for (const char *const *name = git_config_names; *name != NULL; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        g_autofree char *line = g_strconcat("\n", path, "\n", NULL);
        add_config(search, path, 0, handled != NULL && strstr(handled->str, line) != NULL);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(linked); i++) {
        g_autofree char *path = g_build_filename(directory, linked[i], NULL);
        add_links(search, path, g_str_equal(linked[i], "info") ? 1 : 0);
    }

    g_autofree char *hooks = g_build_filename(directory, "hooks", NULL);
    add_hooks(search, hooks);
    for (const char **script = guard_conf.git_scripts; *script != NULL; script++)
        if (g_str_has_suffix(*script, "/"))
            add_hooks(search, *script);
}

/* NULL for a repository (not a worktree) that the Jail may have made: its tests make odd ones. */
static const GArray *
list_needs(const char *directory, const char *top)
{
    struct statx status;
    g_autofree char *common = git_directory_common(directory);
    if (!host_stat(directory, &status) || host_birth(&status) > find_given_time(directory))
        return strlen(common) < strlen(directory) ? list_needs(common, top) : NULL;
    g_autofree char *identity = host_identify(&status);
    if (g_hash_table_contains(repositories, identity))
        return g_hash_table_lookup(repositories, identity);

    NeedSearch search = {g_array_new(FALSE, FALSE, sizeof(Need)), top, GIT_INCLUDES_MAX};
    g_array_set_clear_func(search.needs, need_clear);
    search_directory(&search, directory);
    if (!g_str_equal(common, directory))
        search_directory(&search, common);
    if (g_hash_table_size(repositories) == REPOSITORIES_MAX)
        g_hash_table_remove_all(repositories);
    g_hash_table_insert(repositories, g_steal_pointer(&identity), search.needs);
    return search.needs;
}

/* A reftable's HEAD does not name the branch; nor does one that leads to another symbolic ref. */
static bool
may_be_on_branch(const char *directory, const char *pattern)
{
    g_autofree char *common = git_directory_common(directory);
    g_autofree char *path = g_build_filename(directory, "HEAD", NULL);
    g_autoptr(GString) head = host_read(path, GIT_POINTER_SIZE_MAX);
    if (head == NULL || !g_str_has_prefix(head->str, ON_BRANCH) ||
        strstr(head->str, "/.") != NULL || views_find(common) == NULL)
        return true;

    const char *branch = g_strchomp(head->str) + strlen(ON_BRANCH);
    g_autofree char *file = g_build_filename(common, "refs/heads", branch, NULL);
    g_autoptr(GString) ref = host_read(file, GIT_POINTER_SIZE_MAX);
    g_autofree char *whole = g_strconcat(pattern, g_str_has_suffix(pattern, "/") ? "*" : "", NULL);
    return (ref != NULL && g_str_has_prefix(ref->str, "ref:")) ||
           git_pattern_may_match(whole, branch, 0);
}

/* git also tries the path by which the user came, which may be through a link. */
static bool
may_be_in_place(const char *directory, const char *given)
{
    if (*given != '~' && *given != '/')
        return true;
    g_autofree char *start = git_sources_resolve(given, "/");
    if (strpbrk(start, "*?[\\") != NULL)
        *(char *)memrchr(start, '/', strcspn(start, "*?[\\")) = '\0';
    g_autofd int fd = host_open(start, O_PATH | O_DIRECTORY);
    return (fd < 0 && errno != ENOENT) || *start == '\0' || path_is_within(directory, start);
}

/* Whether git may take the @condition for true now, in this git @directory. */
static bool
may_hold(const char *condition, const char *directory)
{
    if (condition != NULL && g_str_has_prefix(condition, "onbranch:"))
        return may_be_on_branch(directory, condition + strlen("onbranch:"));
    return condition == NULL || !g_str_has_prefix(condition, "gitdir:") ||
           may_be_in_place(directory, condition + strlen("gitdir:"));
}

/* Appends an option for each of a repository's Needs that the Jail lacks, as the @thread sees it,
 * or for 0 the guard, which speaks once for the whole launch and so heeds no condition. Returns
 * what they stop. */
static unsigned
list_lacking(const char *directory, const char *top, pid_t thread, GString *options)
{
    const GArray *needs = list_needs(directory, top);
    unsigned stops = 0;
    for (unsigned i = 0; needs != NULL && i < needs->len; i++) {
        const Need *need = &g_array_index(needs, Need, i);
        g_autofd int fd = thread != 0 ? calls_open_proc(thread, O_PATH, "root%s", need->path)
                                      : open(need->path, O_PATH | O_CLOEXEC);
        if (fd >= 0 || (thread != 0 && !may_hold(need->condition, directory)))
            continue;
        g_autofree char *word = g_shell_quote(need->path);
        for (char *at = word; *at != '\0'; at++)
            *at = g_ascii_iscntrl(*at) ? '?' : *at;
        if (strstr(options->str, word) == NULL)
            g_string_append_printf(options, " --ro %s", word);
        stops |= need->stops;
    }
    return stops;
}

static void
warn(const char *top, const GString *options)
{
    report_warning(
        "git in the Jail lacks settings or hooks of %.300s. To show them, give slop grant, or the next launch:%.1000s",
        top, options->str);
}

void
git_needs_report(const char *directory, const char *top)
{
    g_autoptr(GString) options = g_string_new(NULL);
    list_lacking(directory, top, 0, options);
    if (options->len > 0)
        warn(top, options);
}

/* Takes @way, which starts in the caller's folder in /proc, on to @path. */
static void
go_to(GString *way, const char *path)
{
    g_string_append(g_string_append(*path == '/' ? g_string_assign(way, "root") : way, "/"), path);
}

/* The verb of the command line @words, which may be ""; NULL if that is not git's. Takes @way to
 * where git looks for its repository. @git_dir is from the environment, or NULL. */
static const char *
read_command(const GString *words, const char *git_dir, GString *way)
{
    const char *word = words->str, *end = word + words->len;
    const char *name = basename(word);
    if (!g_str_equal(name, "git") && !g_str_has_prefix(name, "git-"))
        return NULL;

    const char *verb = name + MIN(strlen(name), strlen("git-"));
    while (*verb == '\0' && (word += strlen(word) + 1) < end) {
        const char *option = word;
        if (IS_ONE_OF(option, "-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env",
                      "--attr-source") &&
            (word += strlen(word) + 1) >= end)
            break;
        if (g_str_equal(option, "-C"))
            go_to(way, word);
        else if (g_str_equal(option, "--git-dir"))
            git_dir = word;
        else if (g_str_has_prefix(option, "--git-dir="))
            git_dir = strchr(option, '=') + 1;
        else if (*option != '-')
            verb = option;
    }
    if (git_dir != NULL)
        go_to(way, git_dir);
    while (g_str_equal(verb, RECEIVER) && (word += strlen(word) + 1) < end)
        if (*word != '-')
            go_to(way, word);
    return verb;
}

/* Another program than git does not say what it is doing. */
static unsigned
find_act(const char *verb)
{
    if (verb == NULL ||
        IS_ONE_OF(verb, "am", "cherry-pick", "commit", "merge", "pull", "rebase", "revert"))
        return ACT_COMMIT;
    return IS_ONE_OF(verb, "push", RECEIVER) ? ACT_PUSH : 0;
}

/* The git directory that git finds from @top, which is cut to its checkout; or NULL. The caller
 * owns it. */
static char *
discover(char *top)
{
    for (; top != NULL && *top != '\0' && views_find(top) != NULL; *strrchr(top, '/') = '\0') {
        g_autofd int fd = host_open(top, O_PATH);
        char *directory = git_directory_of(top);
        if (directory != NULL)
            return directory;
        if (!g_str_has_suffix(top, "/.git") && git_directory_is_one(fd, NULL))
            return g_strdup(top);
    }
    return NULL;
}

/* A caller that @was_told hears only that it is stopped. */
static CallResult
judge(const JailCall *call, const char *directory, const char *top, unsigned act, bool was_told)
{
    g_autoptr(GString) options = g_string_new(NULL);
    bool is_stopped = list_lacking(directory, top, call->thread, options) & act;
    if (options->len == 0 || (was_told && !is_stopped))
        return CALL_GOES_ON;

    if (is_stopped)
        warn(top, options);
    return call_with_message(
        is_stopped ? call_failed(EPERM) : CALL_GOES_ON,
        "%sgit lacks settings or hooks that this repository has outside the Jail. Ask the user to run: slop grant%s",
        is_stopped ? "BLOCKED: " : "", options->str);
}

/* git gives its own children a GIT_EXEC_PATH. A push may leave the ".git" out. */
static CallResult
judge_start(const JailCall *call)
{
    g_autoptr(GString) words = calls_read_proc(call, "cmdline", NULL);
    g_autoptr(GString) variables = strstr(words->str, "git") != NULL
                                       ? calls_read_proc(call, "environ", NULL)
                                       : g_string_new(NULL);
    g_autoptr(GString) way = g_string_new("cwd");
    const char *verb = read_command(words, conf_get(variables, "GIT_DIR"), way);
    if (verb == NULL)
        return CALL_GOES_ON;

    bool receives = g_str_equal(verb, RECEIVER);
    g_autofd int start = calls_open_proc(call->thread, O_PATH, "%s", way->str);
    if (start < 0 && receives)
        start = calls_open_proc(call->thread, O_PATH, "%s.git", way->str);
    g_autofree char *top = views_trace(start, NULL);
    g_autofree char *directory = discover(top);
    bool was_told = !receives && conf_get(variables, "GIT_EXEC_PATH") != NULL;
    return directory != NULL ? judge(call, directory, top, find_act(verb), was_told) : CALL_GOES_ON;
}

/* A lock outside the git directory is not git's. */
static CallResult
judge_lock(const JailCall *call)
{
    g_autofree char *path = views_trace(call->target.folder, NULL);
    g_autofree char *top = g_strdup(path);
    g_autofree char *directory = discover(top);
    const GArray *needs =
        directory != NULL && path_is_within(path, directory) ? list_needs(directory, top) : NULL;
    if (needs == NULL || needs->len == 0)
        return CALL_GOES_ON;

    g_autoptr(GString) words = calls_read_proc(call, "cmdline", NULL);
    g_autoptr(GString) way = g_string_new(NULL);
    const char *verb = read_command(words, NULL, way);
    return judge(call, directory, top, find_act(verb), verb != NULL);
}

/* Files are stamped by a clock that lags, and the Jail's first change must not look older than the
 * Jail. One that is far behind has been set back. */
static void
await_file_clock(void)
{
    const Given *latest = ((const GSList *)g_atomic_pointer_get(&given_trees))->data;
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        gint64 lag = latest->time - (now.tv_sec * (gint64)1000000000 + now.tv_nsec);
        if (lag < 0 || lag > CLOCK_LAG_NANOSECONDS_MAX)
            return;
        g_usleep(CLOCK_POLL_MICROSECONDS);
    }
}

CallResult
git_needs_judge(const JailCall *call)
{
    await_file_clock();
    if (call->kind != CALL_OPEN)
        return CALL_GOES_ON;
    if ((call->flags & (O_ACCMODE | O_CREAT | O_CLOEXEC)) == O_RDWR &&
        g_str_equal(call->target.name, "null"))
        return judge_start(call);
    return (call->flags & O_EXCL) && g_str_has_suffix(call->target.name, ".lock") ? judge_lock(call)
                                                                                  : CALL_GOES_ON;
}
