/* Compiles the filters of rules.c to C at build time, which saves each launch from loading and
 * running libseccomp. Only the native architecture is allowed: a 32-bit call hides its arguments
 * from a filter (socketcall), and ends the process. */
#include <errno.h>
#include <linux/filter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jail/sys/seccomp/rules.h"

static void
check(int result, const char *what)
{
    if (result < 0) {
        fprintf(stderr, "cannot compile the filters: %s: %s\n", what, strerror(-result));
        exit(1);
    }
}

static uint32_t
action_of(int refusal)
{
    if (refusal == RULE_NOTIFY)
        return SCMP_ACT_NOTIFY;
    return refusal != 0 ? SCMP_ACT_ERRNO(refusal) : SCMP_ACT_ALLOW;
}

static void
add_rule(scmp_filter_ctx filter, const Rule *rule)
{
    uint32_t action = action_of(rule->refusal);
    char name[64];
    int used = 0;

    for (const char *rest = rule->calls; sscanf(rest, "%63s%n", name, &used) == 1; rest += used) {
        int call = seccomp_syscall_resolve_name(name);
        check(call == __NR_SCMP_ERROR ? -ENOSYS : 0, name);
        check(seccomp_rule_add_array(filter, action, call, rule->when.op != 0, &rule->when), name);
    }
}

static void
print_filter(const RuleSet *set)
{
    const char *name = set->name;
    scmp_filter_ctx filter = seccomp_init(action_of(set->refusal));
    FILE *code = tmpfile();
    check(filter == NULL || code == NULL ? -ENOMEM : 0, name);
    check(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), name);
    /* As a binary tree, since the kernel tries a new filter on every call's number. */
    check(seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2), name);
    for (const Rule *const *part = set->parts; *part != NULL; part++)
        for (const Rule *rule = *part; rule->calls != NULL; rule++)
            if (rule->refusal != set->refusal)
                add_rule(filter, rule);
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
print_profile(const RuleSet *set)
{
    fputs("const char seccomp_jail_profile[] = "
          "\"{\\\"defaultAction\\\":\\\"SCMP_ACT_ALLOW\\\",\\\"syscalls\\\":[",
          stdout);
    for (const Rule *const *part = set->parts; *part != NULL; part++) {
        for (const Rule *rule = *part; rule->calls != NULL; rule++) {
            fputs(rule != set->parts[0] ? "," : "", stdout);
            print_profile_rule(rule);
        }
    }
    puts("]}\";");
}

int
main(void)
{
    puts("#include \"jail/sys/seccomp/seccomp.h\"");
    for (const RuleSet *set = rule_sets; set->name != NULL; set++)
        print_filter(set);
    print_profile(&rule_sets[0]);
    return fflush(stdout) == 0 ? 0 : 1;
}
