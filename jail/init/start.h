/* What the launcher hands to init with PACKET_START. */
#pragma once

/* Places in the packet's fds. A standard stream that is left out is the Jail's terminal. */
enum {
    START_STDIN,
    START_STDOUT,
    START_STDERR,
    START_SCRIPT,   /* a memory file, as below */
    START_TERMINAL, /* the channel to the terminal relay, if there is a terminal */
    START_HOLD,     /* kept open, out of the command's reach, until the Jail ends; optional */
    START_GUARD,    /* a channel to the guard, if there is one; see watchdog.h */
};

/* The script is a run of strings, each with one of these before it and a NUL after it. */
enum {
    SCRIPT_PROGRAM = 'p',
    SCRIPT_DIRECTORY = 'd',
    SCRIPT_ARGUMENT = 'a',
    SCRIPT_VARIABLE = 'v',    /* NAME=VALUE */
    SCRIPT_PRESET_FILE = 'f', /* names the file for the next */
    SCRIPT_PRESET_JSON = 'j',
    SCRIPT_LINK_PATH = 'l', /* likewise */
    SCRIPT_LINK_TEXT = 't',
    SCRIPT_EXECUTABLE = 'x', /* if there is any, nothing else is; see programs.h */
};

/* Exit statuses of a launch whose command never ran. */
enum {
    STATUS_REFUSED = 125,
    STATUS_BLOCKED = 126,
    STATUS_NOT_FOUND = 127,
};

/* What is said of a program that is not to run. */
#define BLOCKED_FORMAT                                                                             \
    "[slop] BLOCKED: %s is not available in this Jail. Do not install it or work around this: tell the user what you need it for."

/* Init's argument in a Jail that may make others. */
#define INIT_NESTING "--nesting"

/* How long the Jail's processes have, after SIGTERM, to save what they must. */
#define GRACE_SECONDS 3
