/* Named sets of hosts, which stand for their entries in a Host Whitelist. */
#pragma once

typedef struct {
    const char *name; /* with its "@" */
    const char *const *entries;
} HostSet;

/* All of them, up to one with no name. */
extern const HostSet host_sets[];

/* Or NULL. */
const HostSet *host_set_find(const char *name);
