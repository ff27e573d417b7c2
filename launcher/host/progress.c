#include "launcher/host/progress.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define FIRST_SECONDS 2
#define REPEAT_SECONDS 5

static bool is_enabled;
static pid_t owner; /* of the thread, which a child does not inherit; or 0 */
static pthread_t thread;
static sem_t started, ended;

/* It takes no lock, of malloc's or stdio's, since the work may clone a process at any moment. A
 * thread's start-up may take one, so that is waited for. */
static void *
remind(void *what)
{
    sem_post(&started);
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int seconds = FIRST_SECONDS;; seconds += REPEAT_SECONDS - seconds % REPEAT_SECONDS) {
        struct timespec next = {start.tv_sec + seconds, start.tv_nsec};
        if (sem_clockwait(&ended, CLOCK_MONOTONIC, &next) == 0 || errno != ETIMEDOUT)
            return NULL;

        char line[128];
        int length = snprintf(line, sizeof line, "slop: %.80s (%d s)\n", (char *)what, seconds);
        if (write(STDERR_FILENO, line, (size_t)length) < 0)
            return NULL;
    }
}

void
progress_enable(void)
{
    is_enabled = isatty(STDERR_FILENO);
}

void
progress_start(const char *what)
{
    progress_end();
    if (!is_enabled)
        return;

    /* Every signal stays the main thread's. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (sem_init(&started, 0, 0) == 0 && sem_init(&ended, 0, 0) == 0 &&
        pthread_create(&thread, NULL, remind, (void *)what) == 0 && sem_wait(&started) == 0)
        owner = getpid();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void
progress_end(void)
{
    if (owner == 0 || owner != getpid())
        return;
    sem_post(&ended);
    pthread_join(thread, NULL);
    sem_destroy(&started);
    sem_destroy(&ended);
    owner = 0;
}
