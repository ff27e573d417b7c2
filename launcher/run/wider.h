/* A running launch's Policy, with what it has been granted since its start. Each grant makes a new
 * one by the code that composed the first, and plans it, so that it passes the same checks. This
 * changes no Jail. */
#pragma once

#include "launcher/run/launch.h"

typedef struct {
    Policy policy; /* it borrows all but its lists from the launch's */
    Policy *lists; /* owns those */
    GPtrArray *plan;
} Wider;

/* A copy of @policy, which has this @plan. */
Wider *wider_new(const Policy *policy, GPtrArray *plan);
void wider_free(Wider *wider);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Wider, wider_free)

/* Adds the mounts of @request, which may have none, and all that is to be kept out by now. */
bool wider_add_files(Wider *wider, const Launch *launch, const GrantRequest *request,
                     GError **error);

/* Adds what git needs for the repositories in its writable @folder, which is exposed by now. The
 * @launch remembers those. */
bool wider_add_git(Wider *wider, const Launch *launch, const char *folder, GError **error);

/* Whether its plan has a step like this. */
bool wider_has_step(const Wider *wider, const Step *wanted);

/* Whether a Jail that runs @before can be given @grant. Sets @is_needed. */
bool wider_check_room(const Wider *before, const Grant *grant, bool *is_needed, GError **error);

/* Where the Jail of @launch has @target, which may lie behind the link to one of its caches. The
 * caller owns it. */
char *wider_find_target(const Launch *launch, const char *target);

bool wider_add_ports(Wider *wider, const Launch *launch, const char *ports, bool publishes,
                     GError **error);
