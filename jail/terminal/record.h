/* What slop-terminal has done to the user's terminal. It keeps this in a memfd of the launcher's,
 * which puts the terminal right if the relay is killed. */
#pragma once

#include "jail/terminal/filter.h"
#include "jail/terminal/modes.h"

typedef struct {
    bool is_in_use;
    Modes modes;
    size_t undo_length;
    unsigned char undo[FILTER_UNDO_MAX];
} TerminalRecord;
