/* Signals that the launcher gets while a command runs, and job control. The command is in another
 * session, so the kernel does none of this by itself. */
#pragma once

#include <signal.h>

#include "jail/sys/spawn.h"

typedef struct {
    int fd; /* readable when there is a signal to pass on */
    sigset_t before;
    int ending; /* the last that has meant "end", or 0 */
    bool stop_was_asked;
    bool interrupt_was_typed;
    bool is_stopped; /* as far as the shell knows */
    bool is_roused;  /* and yet it runs; see signals_rouse */
    const Helper *init;
    const Helper *terminal; /* does not run unless there is a terminal */
} Signals;

/* From here to signals_release, signals wait for signals_pass_on. */
bool signals_catch(Signals *signals, const Helper *init, GError **error);
void signals_release(Signals *signals);

void signals_pass_on(Signals *signals);

/* For when the command is gone: takes the waiting signals, and says whether one means "end". */
bool signals_ask_to_end(Signals *signals);

/* The command has stopped: gives the terminal back, stops the launcher so that the shell notices,
 * and when it is continued, continues the command. */
void signals_follow_stop(Signals *signals);

/* In another process, which has sent the @launcher a request. If the user has stopped that, as in
 * order to type the request, it answers and then stops again. Its command stays stopped. */
void signals_rouse(pid_t launcher);

/* Call it when nothing is left to answer. */
void signals_stop_again(Signals *signals);
