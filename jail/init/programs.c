#include "jail/init/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "jail/sys/seccomp/seccomp.h"

static bool
allow(int ruleset, const char *path, __u64 access)
{
    struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};
    if (rule.parent_fd < 0)
        return errno == ENOENT || errno == EACCES;
    bool added = syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    close(rule.parent_fd);
    return added;
}

/* Without the right to refer, from Linux 5.19, no file could be moved to another folder. */
bool
programs_limit(char **paths)
{
    struct landlock_ruleset_attr handled = {LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_REFER};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    bool done = ruleset >= 0 && allow(ruleset, "/", LANDLOCK_ACCESS_FS_REFER);
    for (; done && *paths != NULL; paths++)
        done = allow(ruleset, *paths, LANDLOCK_ACCESS_FS_EXECUTE);
    return done && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 && close(ruleset) == 0 &&
           seccomp_confine(&seccomp_no_memfd);
}
