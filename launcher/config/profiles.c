#include "launcher/config/profiles.h"

#include <glib.h>

/* The last four are for Scratch and the Exchange. */
#define READING_TOOLS                                                                              \
    "bash, sh, env, cat, ls, head, tail, wc, sort, uniq, cut, tr, grep, rg, sed, find, diff, "     \
    "stat, file, echo, printf, pwd, test, true, false, basename, dirname, realpath, sleep, "       \
    "mkdir, touch, cp, rm"

#define WORKING_TOOLS                                                                              \
    "mv, ln, rmdir, chmod, tee, mktemp, awk, xargs, cmp, comm, paste, od, patch, tar, gzip, "      \
    "base64, sha256sum, readlink, date, id, uname, which, seq, timeout, less, python, python3, jq, git"

// clang-format off
const Profile profiles[] = {
    {PROFILE_DEFAULT},
    {"full",
     "filesystem: {mode: permissive}\n"
     "network: {mode: unrestricted}\n"
     "supplyChain: false\n"},
    {"immutable",
     "filesystem: {mode: workspace, readOnly: [.git, slop.yaml]}\n"
     "network: {mode: blocked}\n"
     "tools: {explainWrites: true, only: [" READING_TOOLS ", " WORKING_TOOLS "]}\n"},
    {"minimal",
     "filesystem: {mode: strict}\n"
     "network: {mode: blocked}\n"
     "tools: {explainWrites: true, only: [" READING_TOOLS "]}\n"},
    {0},
};
// clang-format on

const Profile *
profile_find(const char *name)
{
    for (const Profile *profile = profiles; profile->name != NULL; profile++)
        if (g_str_equal(profile->name, name))
            return profile;
    return NULL;
}
