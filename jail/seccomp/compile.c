/* The system call filters, and the program that compiles them to C at build time, which saves each
 * launch from loading and running libseccomp. Only the native architecture is allowed: a 32-bit
 * call hides its arguments from a filter (socketcall), and ends the process. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct {
    const char *calls; /* names, with spaces between */
    int refusal;       /* an errno; 0 allows */
    struct scmp_arg_cmp when;
} Rule;

// clang-format off
/* The kernel reads most arguments as 32 bits, so the upper half must not matter to a refusal. */
#define IS(argument, value) {argument, SCMP_CMP_MASKED_EQ, 0xffffffff, value}
#define HAS(argument, flag) {argument, SCMP_CMP_MASKED_EQ, flag, flag}
#define LACKS(argument, flag) {argument, SCMP_CMP_MASKED_EQ, flag, 0}
#define FAMILY(number) {"socket socketpair", EAFNOSUPPORT, IS(0, number)}

/* A Jail runs any program, so everything else is allowed; ptrace too, for debuggers. */
static const Rule jail[] = {
    /* Typing into a terminal, pasting a console's selection, loading a line discipline. */
    {"ioctl", EPERM, IS(1, TIOCSTI)},
    {"ioctl", EPERM, IS(1, TIOCLINUX)},
    {"ioctl", EPERM, IS(1, TIOCSETD)},
    /* The session's keyring is inherited through every namespace. */
    {"add_key keyctl request_key", EPERM},
    /* A file handle names a file without a path, and so past the mounts. */
    {"open_by_handle_at", EPERM},
    /* Its operations pass no filter. */
    {"io_uring_setup io_uring_enter io_uring_register", EPERM},
    /* The usual tools of kernel exploits. */
    {"bpf userfaultfd perf_event_open modify_ldt uselib", EPERM},
    /* The machine's, not a namespace's. */
    {"syslog acct quotactl swapon swapoff reboot kexec_load kexec_file_load", EPERM},
    {"init_module finit_module delete_module", EPERM},
    /* Only Unix (1), IPv4 (2), IPv6 (10) and netlink (16) sockets. Others, vsock first, lead out
     * of a network namespace or load rarely used modules. */
    FAMILY(3), FAMILY(4), FAMILY(5), FAMILY(6), FAMILY(7), FAMILY(8), FAMILY(9),
    FAMILY(11), FAMILY(12), FAMILY(13), FAMILY(14), FAMILY(15),
    {"socket socketpair", EAFNOSUPPORT, {0, SCMP_CMP_GT, AF_NETLINK, 0}},
};

/* On top of those, unless it is to make Jails of its own. */
static const Rule no_nesting[] = {
    /* A new user namespace brings back the rights to mount and to reach most of the kernel. */
    {"unshare clone", EPERM, HAS(0, CLONE_NEWUSER)},
    /* Its flags cannot be seen. On ENOSYS the C library falls back to clone. */
    {"clone3", ENOSYS},
    {"setns mount umount2 pivot_root chroot mount_setattr", EPERM},
    {"open_tree move_mount fsopen fsconfig fsmount fspick", EPERM},
};

/* Where programs are limited. Neither Landlock nor a mount's options apply to such a file. */
static const Rule no_memory_files[] = {{"memfd_create memfd_secret", ENOSYS}};

/* See init/creations.h. */
#define NOTIFY (-1)
static const Rule creations[] = {
    {"open", NOTIFY, HAS(1, O_CREAT)},
    {"openat", NOTIFY, HAS(2, O_CREAT)},
    {"creat", NOTIFY},
};

/* For helpers, everything else is refused. All of them may compute, and use what they hold. */
#define COMPUTE {"read write close exit exit_group brk mmap munmap mremap madvise futex " \
                 "clock_gettime time gettimeofday getpid gettid sigaltstack restart_syscall"}

static const Rule parser[] = {COMPUTE};

static const Rule gate[] = {
    COMPUTE,
    {"epoll_ctl epoll_wait epoll_pwait accept4 getsockname bind listen shutdown"},
    /* Other options would open the firewall's code to the capability that it keeps. */
    {"setsockopt", 0, IS(1, SOL_SOCKET)},
    {"setsockopt", 0, IS(2, TCP_NODELAY)},
    {"setsockopt", 0, IS(2, IP_FREEBIND)},
    {"setsockopt", 0, IS(2, IPV6_V6ONLY)},
    {"recvfrom recvmsg splice pipe2 lseek"},
    {"fcntl", 0, IS(1, F_SETPIPE_SZ)},
    {"socket", 0, IS(0, AF_INET)},
    {"socket", 0, IS(0, AF_INET6)},
    {"ioctl", 0, IS(1, TIOCOUTQ)},
    /* The outer half's sockets belong to the host's network, and must never connect again. */
    {"sendto", 0, LACKS(3, MSG_FASTOPEN)},
    {"sendmsg", 0, LACKS(2, MSG_FASTOPEN)},
};

/* It holds no socket of the host's network. */
static const Rule porter[] = {
    COMPUTE,
    {"poll ppoll recvmsg sendmsg connect setsockopt"},
    {"socket", 0, IS(0, AF_INET)},
    {"socket", 0, IS(0, AF_INET6)},
    {"fcntl", 0, IS(1, F_SETFL)},
};

/* Its network namespace has nothing in it but the Gate's listeners. */
static const Rule relay[] = {
    COMPUTE,
    {"epoll_ctl epoll_wait epoll_pwait accept4 connect getsockname getpeername shutdown"},
    {"readv writev recvfrom sendmsg getsockopt setsockopt"},
    {"socket", 0, IS(0, AF_INET)},
    {"ioctl", 0, IS(1, FIONREAD)},
    {"fcntl", 0, IS(1, F_GETFL)},
    {"fcntl", 0, IS(1, F_SETFL)},
};

/* Likewise; it has a thread for each connection. */
static const Rule seal[] = {
    COMPUTE,
    {"poll ppoll accept4 connect shutdown sendmsg setsockopt getrandom mlock munlock"},
    {"mprotect rt_sigprocmask rt_sigaction set_robust_list rseq sched_getaffinity sched_yield"},
    {"socket", 0, IS(0, AF_INET)},
    {"clone", 0, HAS(0, CLONE_THREAD)},
    {"clone3", ENOSYS},
};

/* A worker of the Podman filter. It is handed its connections. */
static const Rule containers[] = {
    COMPUTE,
    {"poll ppoll recvmsg sendmsg shutdown memfd_create pwrite64 clock_nanosleep nanosleep"},
};

/* It is on the host's network, and reads what a server on the loopback says. */
static const Rule probe[] = {
    COMPUTE,
    {"poll ppoll connect sendto recvfrom getsockname getpeername getsockopt setsockopt"},
    {"rt_sigaction getrandom"},
    {"socket", 0, IS(0, AF_INET)},
    {"fcntl", 0, IS(1, F_GETFL)},
    {"fcntl", 0, IS(1, F_SETFL)},
};

/* It reads and mounts files, but runs nothing and connects nowhere. */
static const Rule guard[] = {
    COMPUTE,
    {"open openat openat2 getdents64 fstat newfstatat statx readlinkat faccessat faccessat2 fcntl"},
    {"lseek pread64 pwrite64  ftruncate fsync flock renameat renameat2 unlinkat memfd_create fchdir getcwd"},
    {"epoll_ctl epoll_wait epoll_pwait poll ppoll inotify_add_watch accept4 recvmsg sendmsg sendto"},
    {"setns open_tree move_mount mount_setattr umount2 fsopen fsconfig fsmount"},
    {"mprotect rt_sigprocmask rt_sigaction set_robust_list rseq sched_getaffinity sched_yield"},
    {"getuid getrandom clock_nanosleep nanosleep prctl"},
    {"ioctl", 0, IS(1, NS_GET_USERNS)},
    {"clone", 0, HAS(0, CLONE_THREAD)},
    {"clone3", ENOSYS},
};

/* It mounts, and is gone before the command starts. */
static const Rule builder[] = {
    COMPUTE,
    {"open openat openat2 fstat newfstatat pread64 pwrite64 sendfile memfd_create lseek umask"},
    {"mkdir mkdirat mknodat symlinkat unlink unlinkat poll ppoll recvmsg sendmsg"},
    {"setns mount open_tree move_mount mount_setattr fsopen fsconfig fsmount"},
};

static const Rule terminal[] = {
    COMPUTE,
    {"poll ppoll recvmsg sendmsg"},
    {"ioctl", 0, IS(1, TCGETS)},
    {"ioctl", 0, IS(1, TCSETS)},
    {"ioctl", 0, IS(1, TIOCGWINSZ)},
    {"ioctl", 0, IS(1, TIOCSWINSZ)},
    {"ioctl", 0, IS(1, TIOCGPGRP)},
    {"ioctl", 0, IS(1, TIOCGPTPEER)},
    /* What glibc uses from 2.42 on. The names need kernel headers that clash with its own. */
    {"ioctl", 0, {1, SCMP_CMP_MASKED_EQ, 0xffff, _IO('T', 0x2a)}}, /* TCGETS2 */
    {"ioctl", 0, {1, SCMP_CMP_MASKED_EQ, 0xffff, _IO('T', 0x2b)}}, /* TCSETS2 */
};
// clang-format on

static void
check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "cannot compile the filters: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static void
add_rule(scmp_filter_ctx filter, const Rule *rule)
{
    uint32_t action = rule->refusal == NOTIFY ? SCMP_ACT_NOTIFY
                      : rule->refusal != 0    ? SCMP_ACT_ERRNO(rule->refusal)
                                              : SCMP_ACT_ALLOW;
    char name[64];
    int used = 0;

    for (const char *rest = rule->calls; sscanf(rest, "%63s%n", name, &used) == 1; rest += used) {
        int call = seccomp_syscall_resolve_name(name);
        check(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
        check(seccomp_rule_add_array(filter, action, call, rule->when.op != 0, &rule->when), name);
    }
}

static void
print_joined(const char *name, uint32_t otherwise, const Rule *rules, size_t count,
             const Rule *more, size_t more_count)
{
    scmp_filter_ctx filter = seccomp_init(otherwise);
    FILE *code = tmpfile();
    check(filter == NULL || code == NULL ? -ENOMEM : 0, name);
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), name);
    /* As a binary tree, since the kernel tries a new filter on every call's number. */
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), name);
    for (size_t i = 0; i < count; i++)
        add_rule(filter, &rules[i]);
    for (size_t i = 0; i < more_count; i++)
        add_rule(filter, &more[i]);
    check(seccomp_export_bpf(filter, fileno(code)), name);
    rewind(code);

    size_t length = 0;
    printf("static struct sock_filter %s[] = {\n", name);
    for (struct sock_filter step; fread(&step, sizeof step, 1, code) == 1; length++)
        printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
    printf("};\nconst struct sock_fprog seccomp_%s = {%zu, %s};\n", name, length, name);
    fclose(code);
    seccomp_release(filter);
}

static void
print_filter(const char *name, uint32_t otherwise, const Rule *rules, size_t count)
{
    print_joined(name, otherwise, rules, count, NULL, 0);
}

/* Prints, within a string, what a container's profile says for a refusal. */
static void
print_profile_rule(const Rule *rule)
{
    const struct scmp_arg_cmp *when = &rule->when;
    check(when->op == 0 || when->op == SCMP_CMP_GT || when->op == SCMP_CMP_MASKED_EQ ? 0 : -EINVAL,
          rule->calls);

    fputs("{\\\"names\\\":[\\\"", stdout);
    for (const char *letter = rule->calls; *letter != '\0'; letter++)
        fputs(*letter == ' ' ? "\\\",\\\"" : (char[]){*letter, '\0'}, stdout);
    printf("\\\"],\\\"action\\\":\\\"SCMP_ACT_ERRNO\\\",\\\"errnoRet\\\":%d", rule->refusal);
    if (when->op != 0)
        printf(",\\\"args\\\":[{\\\"index\\\":%u,\\\"op\\\":\\\"%s\\\",\\\"value\\\":%llu,"
               "\\\"valueTwo\\\":%llu}]",
               when->arg, when->op == SCMP_CMP_GT ? "SCMP_CMP_GT" : "SCMP_CMP_MASKED_EQ",
               (unsigned long long)when->datum_a, (unsigned long long)when->datum_b);
    putchar('}');
}

/* A container never nests, even if its Jail may. */
static void
print_profile(void)
{
    fputs("const char seccomp_jail_profile[] = "
          "\"{\\\"defaultAction\\\":\\\"SCMP_ACT_ALLOW\\\",\\\"syscalls\\\":[",
          stdout);
    for (size_t i = 0; i < COUNT(jail) + COUNT(no_nesting); i++) {
        fputs(i > 0 ? "," : "", stdout);
        print_profile_rule(i < COUNT(jail) ? &jail[i] : &no_nesting[i - COUNT(jail)]);
    }
    puts("]}\";");
}

int
main(void)
{
    puts("#include \"jail/seccomp/seccomp.h\"");
    print_joined("jail", SCMP_ACT_ALLOW, jail, COUNT(jail), no_nesting, COUNT(no_nesting));
    print_filter("nesting_jail", SCMP_ACT_ALLOW, jail, COUNT(jail));
    print_filter("no_memory_files", SCMP_ACT_ALLOW, no_memory_files, COUNT(no_memory_files));
    print_filter("parser", SCMP_ACT_ERRNO(EPERM), parser, COUNT(parser));
    print_filter("gate", SCMP_ACT_ERRNO(EPERM), gate, COUNT(gate));
    print_filter("guard", SCMP_ACT_ERRNO(EPERM), guard, COUNT(guard));
    print_filter("builder", SCMP_ACT_ERRNO(EPERM), builder, COUNT(builder));
    print_filter("creations", SCMP_ACT_ALLOW, creations, COUNT(creations));
    print_filter("porter", SCMP_ACT_ERRNO(EPERM), porter, COUNT(porter));
    print_filter("relay", SCMP_ACT_ERRNO(EPERM), relay, COUNT(relay));
    print_filter("seal", SCMP_ACT_ERRNO(EPERM), seal, COUNT(seal));
    print_filter("probe", SCMP_ACT_ERRNO(EPERM), probe, COUNT(probe));
    print_filter("terminal", SCMP_ACT_ERRNO(EPERM), terminal, COUNT(terminal));
    print_filter("containers", SCMP_ACT_ERRNO(EPERM), containers, COUNT(containers));
    print_profile();
    return fflush(stdout) == 0 ? 0 : 1;
}
