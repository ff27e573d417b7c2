/* The promises of a Policy, as probes for slop-check, with the canaries that they aim at. No probe
 * aims at a socket or a host but those that are made here. */
#pragma once

#include "launcher/run/launch.h"

typedef struct {
    char *promise;
    const char *action; /* see main.c; NULL if there is nothing to aim at */
    char *target;
    bool is_expected; /* that the action succeeds */
    int listener;     /* if it is not -1, whether it was reached is the result */
} CheckProbe;

typedef struct {
    GArray *list;        /* of CheckProbe */
    GPtrArray *canaries; /* files to remove */
    char *token;         /* random, and in each canary's name */
    int sweeper;
} CheckProbes;

/* Makes the canaries, and adds a forwarded port to the draft Policy. */
CheckProbes *check_probes_new(const Launch *launch);
/* Removes them. */
void check_probes_free(CheckProbes *probes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheckProbes, check_probes_free)

/* Sets a variable in this process that no Jail is to see. Call it before the Policy is made. */
void check_probes_plant_variable(void);
