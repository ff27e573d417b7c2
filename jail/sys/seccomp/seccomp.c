#include "jail/sys/seccomp/seccomp.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

bool
seccomp_makes_namespace(int number)
{
    return number == SYS_clone || number == SYS_unshare;
}

bool
seccomp_confine(const struct sock_fprog *filter)
{
    return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0;
}
