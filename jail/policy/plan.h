/* The mount plan: a Policy's files as steps that build a Jail's tree on an empty root. It is a
 * plain value; making one looks at the host and changes nothing. It trusts the Policy's paths to
 * be real when they were composed, and marks those that a Jail could have changed since. */
#pragma once

#include "jail/policy/policy.h"
#include "jail/policy/steps.h"

/* Where init is, inside. */
#define PLAN_INIT_PATH "/.slop/init"

/* The settings of what was built from source. */
#define PLAN_LOCAL_ETC "/usr/local/etc"

/* An array of Steps, parents before children, which the caller owns. Refuses a Policy that cannot
 * be enforced: one that would expose what is hidden, or whose locked paths could be replaced. */
GPtrArray *plan_new(const Policy *policy, const char *init_program, GError **error);

/* The Steps that every plan starts with, and that init needs in order to start. */
GPtrArray *plan_new_base(const char *init_program);

/* Of the file that @step makes. */
unsigned plan_mode_of(const Step *step);
