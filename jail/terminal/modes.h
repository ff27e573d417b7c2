/* The modes of the user's terminal, outside, while the Jail's terminal, inside, stands in for it.
 *
 * When the command has the terminal to itself, the outside is raw and the inside does the editing,
 * as with ssh. In a pipeline that would break `| less`. There the inside is put in EXTPROC, where
 * the kernel leaves editing to us and reports each change of modes; the outside is left alone until
 * the command asks for other modes, and then mirrors them. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <termios.h>

#include "jail/terminal/filter.h"

typedef struct {
    int outside;
    int master;
    pid_t job;      /* this process's group */
    bool exclusive; /* standard input and output are both the terminal */
    bool is_input;  /* standard input is */

    bool changed; /* the outside is in @applied, and was in @saved */
    struct termios saved;
    struct termios applied;
    struct termios first; /* the inside's, before the command ran */
} Modes;

/* Gives the inside its first modes and size. Returns false with errno set. */
bool modes_start(Modes *modes);

/* Brings the outside's modes and the inside's size up to date. Returns false, and changes no mode,
 * while the launch is in the background. */
bool modes_update(Modes *modes);

/* Puts the outside back, unless someone else has set it since. */
void modes_restore(Modes *modes);

/* Whether what is typed now is for the command, and not for a pager, a prompt or the shell. */
bool modes_input_is_ours(const Modes *modes);

/* The byte that gives the command an end of file, after the outside has reported one. */
unsigned char modes_prepare_eof(Modes *modes);

/* What slop-terminal has done to the user's terminal. It keeps this in a memfd of the launcher's,
 * which puts the terminal right if the relay is killed. */
typedef struct {
    bool is_in_use;
    Modes modes;
    size_t undo_length;
    unsigned char undo[FILTER_UNDO_MAX];
} TerminalRecord;
