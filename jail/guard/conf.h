/* What the launcher tells the guard, and what the guard reports. Both are in the form of
 * sys/conf.h. Paths are the host's, and real, unless they are called targets. */
#pragma once

/* A folder or file that the Jail sees, and then where it sees it. The first letter is a ScanLevel.
 */
#define GUARD_CONF_VIEW "view"
#define GUARD_CONF_TARGET "target"

#define GUARD_CONF_WRITABLE "writable" /* a tree that the Jail was given to write */
#define GUARD_CONF_ALIASES "aliases"   /* if it is there, a name may have several spellings */

#define GUARD_CONF_HOME "home"
#define GUARD_CONF_PROJECT "project"
#define GUARD_CONF_EXCHANGE                                                                        \
    "exchange" /* the one part of the agent's state where the user works too */
#define GUARD_CONF_GIT_DIRECTORY "git-directory"
#define GUARD_CONF_GIT_LAYER                                                                       \
    "git-layer" /* see git/own.h; without one, the Jail has nothing of its own */
#define GUARD_CONF_GIT_CONFIG                                                                      \
    "git-config" /* a file of the user's global config; it may have links */
#define GUARD_CONF_GIT_SCRIPT "git-script" /* what that names; see git_key_list_scripts */
#define GUARD_CONF_NESTING                                                                         \
    "nesting"                      /* if it is there, any checkout may be an inner Jail's project */
#define GUARD_CONF_LOCKED "locked" /* to be kept read-only */
#define GUARD_CONF_COVERED "covered" /* to be kept out of sight */
#define GUARD_CONF_AUTORUN                                                                         \
    "notable" /* a pattern for the ends of paths whose change is reported                          \
               */

#define GUARD_CONF_NAME_RULE "name-rule"       /* a pattern */
#define GUARD_CONF_CONTENT_RULE "content-rule" /* a regular expression */
#define GUARD_CONF_RECORDS "records"           /* see secrets/records.h */
#define GUARD_CONF_STORE "store" /* see store.h; it exists if there is a launch directory */

#define GUARD_CONF_LAUNCH_DIR "post" /* without one, the guard only reports what it would mask */
#define GUARD_CONF_INNER                                                                           \
    "inner" /* if it is there, an outer guard does all but what beside.h keeps */
#define GUARD_CONF_RECOVER                                                                         \
    "recover" /* if it is there, the Jail has ended, and its guard died first */

/* Its descriptors after the channel. Either may be /dev/null. */
#define GUARD_INIT_FD 4     /* a channel to the Jail's init */
#define GUARD_FINDINGS_FD 5 /* an external scanner's report */

/* Inside, what is mounted in the place of a denied file. */
#define GUARD_CLOSED_FILE "/.slop/closed"

/* Inside, if there are any: the repositories' configs whose includes and hooks the launcher has
 * seen to. Each path has a line break before and after it. */
#define GUARD_GIT_SEEN_TO "/.slop/git/seen-to"

/* In the launch directory: patterns for git that match the masked files, if there are any. */
#define LAUNCH_DIR_IGNORE "/git-ignore"

#define REPORT_MASKED "masked"   /* a reason, a tab and a path */
#define REPORT_TRACKED "tracked" /* likewise: it looks like a secret, and is not masked */
#define REPORT_WARNING "warning"

/* Inside, a file that says that git has left a signature out. */
#define GUARD_UNSIGNED_FILE "/run/slop/git-unsigned"
#define GUARD_UNSIGNED_ADVICE                                                                      \
    "An ssh key signs through the ssh agent, with network.sshAgent. To sign commits afterwards, run outside: git rebase --force-rebase --gpg-sign BASE"

/* In the git directory: the one folder there that is looked at like the project. */
#define GUARD_WORKTREES "slop-worktrees"

#define GUARD_SCAN_SECONDS 60
#define GUARD_POLL_MILLISECONDS 200 /* at the least */

/* How closely the guard looks at a view. */
typedef enum {
    SCAN_LEVEL_NONE = 'n',
    SCAN_LEVEL_CHANGES = 'c', /* repositories and auto-run files, but no secrets */
    SCAN_LEVEL_RECORDS = 'r', /* only the secrets that it remembers there */
    SCAN_LEVEL_TOP = 't',     /* secrets, but not in folders below */
    SCAN_LEVEL_ALL = 'a',
} ScanLevel;
