/* Starting the programs that make up a launch. Each gets an empty environment, no blocked signal,
 * and no descriptor but those it is given. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    GPid pid;    /* 0 if it does not run */
    int channel; /* the launcher's end, or -1 */
} Helper;

#define HELPER_NONE ((Helper){.channel = -1})

typedef struct {
    const char *const *argv;
    int input;         /* -1 for /dev/null */
    int output;        /* -1 for /dev/null */
    int diagnostics;   /* its standard error */
    const int *extras; /* they follow its channel: descriptors 4, 5, … */
    size_t extra_count;
    bool in_job; /* stays in the launcher's process group; otherwise it has its own session */
} HelperStart;

#define HELPER_FIRST_EXTRA_FD 4

/* How long the launcher waits for one to be ready, and to exit. */
#define HELPER_START_MILLISECONDS 30000
#define HELPER_END_MILLISECONDS 5000

bool helper_start(Helper *helper, const HelperStart *start, GError **error);

/* Closes its channel, gives it @milliseconds to exit, kills it if it has not, and reaps it. */
void helper_end(Helper *helper, int milliseconds);

/* The same, and kills what is left of its process group. */
void helper_end_group(Helper *helper, int milliseconds);

/* A memfd that holds @bytes, to be read from its start; or -1. */
int helper_memfd(const void *bytes, size_t length, GError **error);

/* A descriptor that becomes readable when @pid has exited; or -1 with errno set. */
int helper_open_pid(GPid pid);
