/* Where slop's own files are, for this user and this installation. Nothing is created here. */
#pragma once

#include "broker/paths.h"
#include "jail/policy.h"

/* With nesting, where a Jail also has the administrator's files as they were written. */
#define PLACES_POLICY_ORIGINALS "/.slop/administrator"

typedef struct {
    char *home; /* as HOME spells it */
    char *real_home;
    char *config_file;
    char *state_home; /* XDG_STATE_HOME; this and the rest are real paths */
    char *state;      /* slop's own, in it */
    char *vault_key;
    char *log;
    char *masks;
    char *whitelist;
    char *runtime_home;  /* XDG_RUNTIME_DIR, or NULL */
    char *shared_memory; /* what stands in for XDG_RUNTIME_DIR/slop where that is not in memory */
    char *runtime;
    char *bin;
    char *libexec;
    char *broker_program;
    char *inspect_program;
    char *probe_program;
    char *keyring_program;
    const char *policy_root; /* goes before the path of a file of the administrator's */
    BrokerPaths broker;
    bool is_inside;   /* a Jail; that decides what is said, and guards nothing */
    char *outer_root; /* the outer launch's project, or NULL */
    json_t *outer;    /* the inherited configuration of session/inner.h, or NULL */
} Places;

Places *places_new(GError **error);
void places_free(Places *places);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Places, places_free)
