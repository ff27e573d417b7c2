#include "launcher/policy/files/pre-commit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "accounts/tree.h"
#include "jail/sys/channel.h"
#include "jail/sys/host.h"
#include "jail/sys/spawn.h"
#include "launcher/host/say.h"

#define DATABASE "db.db"
#define DATABASE_SIZE_MAX (16 << 20)
#define MERGE_MILLISECONDS 5000

/* A missing or oversized one counts as empty. */
static int
copy_to_memory(int folder)
{
    g_autoptr(GString) bytes = host_read_below(folder, DATABASE, DATABASE_SIZE_MAX);
    return helper_memory_file(bytes != NULL ? bytes->str : "", bytes != NULL ? bytes->len : 0,
                              NULL);
}

static GString *
merge(const char *const *argv, int hosts_folder, int own_folder)
{
    g_autofd int hosts = copy_to_memory(hosts_folder);
    g_autofd int own = copy_to_memory(own_folder);
    g_autofd int merged = memfd_create("pre-commit", MFD_CLOEXEC);
    Helper helper = HELPER_NONE;
    bool done =
        helper_start(&helper, &(HelperStart){argv, -1, merged, -1, (int[]){hosts, own}, 2}, NULL) &&
        channel_receive(helper.channel, &(Packet){0}, MERGE_MILLISECONDS);
    helper_end(&helper, 0);
    return done ? host_read_fd(merged, DATABASE_SIZE_MAX) : NULL;
}

bool
pre_commit_update(const Request *request, const Session *session, const GPtrArray *downloads,
                  int cache)
{
    g_autofree char *program = g_build_filename(request->places->libexec, "slop-pre-commit", NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add(words, program);
    for (unsigned i = 0; i < downloads->len; i++)
        if (path_is_within(((const Link *)downloads->pdata[i])->text, PRE_COMMIT))
            g_strv_builder_add(words, ((const Link *)downloads->pdata[i])->path);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    if (argv[1] == NULL && faccessat(cache, PRE_COMMIT, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return true;

    g_autofree char *folder = argv[1] != NULL ? g_path_get_dirname(argv[1]) : NULL;
    g_autofd int hosts = folder != NULL ? path_open_real(folder, O_PATH) : -1;
    g_autofd int own = tree_make_folder(session->state->directory, ".cache/" PRE_COMMIT, 0700);
    g_autoptr(GString) merged = merge((const char *const *)argv, hosts, own);
    if (merged != NULL && host_put(own, DATABASE, merged, NULL))
        return true;
    say("warning: pre-commit will not find your environments, since its database in %s cannot be written. Try: slop gc --yes",
        session->state->cache);
    return false;
}
