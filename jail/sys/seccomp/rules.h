/* The system call filters, as data for compile.c. */
#pragma once

#include <seccomp.h>

#define RULE_NOTIFY (-1)

typedef struct {
    const char *calls; /* names, with spaces between; NULL ends a list */
    int refusal;       /* an errno, or RULE_NOTIFY; 0 allows */
    struct scmp_arg_cmp when;
} Rule;

typedef struct {
    const char *name;     /* seccomp.h declares it as seccomp_NAME; NULL ends the list */
    int refusal;          /* for a call that has no Rule */
    const Rule *parts[8]; /* lists, up to a NULL */
} RuleSet;

/* The first is a container's. */
extern const RuleSet rule_sets[];
