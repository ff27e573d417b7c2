/* What `slop init` writes into slop-env/. */
#pragma once

typedef struct {
    const char *path; /* below slop-env/ */
    const char *text;
} StarterFile;

typedef struct {
    const char *name;
    const char *agent;
    const char *context_file;
    const StarterFile *files; /* beyond the common ones; or NULL */
} Starter;

/* Each ends with an empty one. The first starter is the usual one. */
extern const Starter starters[];
extern const StarterFile starter_common_files[];
