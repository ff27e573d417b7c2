/* The conditions of git's includes. git itself evaluates them, inside. This only finds those that
 * cannot hold for a repository that the Jail has, since their files may be another client's. */
#pragma once

#include "launcher/policy/git/settings.h"

typedef enum {
    CONDITION_MAY_HOLD,
    CONDITION_NOT_YET, /* it might for a repository or a remote that the Jail makes */
    CONDITION_NEVER,
} ConditionOutlook;

/* The @condition in @file, as it must be put in a copy that lies elsewhere. The caller owns it. */
char *git_condition_translate(const GitSettings *settings, const GitFile *file,
                              const char *condition);

/* Of such a translated @condition. */
ConditionOutlook git_condition_judge(const GitSettings *settings, const Policy *policy,
                                     const char *condition);

/* One that holds for the git @directory, and for its worktrees if @is_below. The caller owns it. */
char *git_condition_for(const char *directory, bool is_below);
