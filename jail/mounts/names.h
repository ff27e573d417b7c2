/* The files by which a Jail looks up users, groups and hosts. The host's own would name other
 * people, other machines, and services that are not there. */
#pragma once

#include "jail/policy.h"

#define JAIL_HOST_NAME "slop"

void names_add_steps(GPtrArray *plan, const Policy *policy);
