/* slop-terminal: the relay between the user's terminal, and the Jail's own. No descriptor of the
 * user's terminal ever enters a Jail. Since this process parses the Jail's output, it holds nothing
 * else, and can do little but read and write. It also tells the launcher of the user's gestures. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "jail/policy/conf-keys.h"
#include "jail/policy/gesture.h"
#include "jail/sys/channel.h"
#include "jail/sys/conf.h"
#include "jail/sys/seccomp/seccomp.h"
#include "jail/terminal/copied.h"
#include "jail/terminal/gestures.h"
#include "jail/terminal/modes.h"

#define CHUNK 4096
#define JUST_TYPED_SECONDS 2
#define PAUSE_CHUNKS_MAX 32 /* more than a terminal holds */

/* No signal says that a running job was brought to the foreground, or that a pager has left. */
#define RECHECK_MILLISECONDS 100

typedef struct {
    bool orphaned; /* the launcher is gone: output is thrown away until the Jail ends */
    bool paused;
    bool listening;
    bool has_gestures;
    Paste paste;
    unsigned char typed[2 * CHUNK]; /* one read, and the launcher's answers to what is in it */
    size_t typed_length;
    time_t typed_at;
    bool interrupt_was_last;
} Relay;

static TerminalRecord *record;
static int copied = TERMINAL_COPIED_FD;
static TerminalFilter filter;
static unsigned char filtered[FILTER_OUTPUT_MAX(CHUNK)];

/* Closing the master hangs up the Jail's terminal in turn. */
static _Noreturn void
leave(Relay *relay)
{
    modes_restore(&record->modes);
    record->is_in_use = false;
    channel_tell(CHANNEL_FD, PACKET_FINISHED, relay->interrupt_was_last);
    _exit(0);
}

/* Waits as any program does for a terminal that is slow, or stopped by Ctrl-S. */
static void
show(Relay *relay, size_t length)
{
    record->undo_length = filter_undo(&filter, record->undo);
    for (size_t done = 0; done < length && !relay->orphaned;) {
        ssize_t count = write(STDOUT_FILENO, filtered + done, length - done);
        if (count >= 0) {
            done += (size_t)count;
            continue;
        }
        struct pollfd watched[] = {{.fd = STDOUT_FILENO, .events = POLLOUT}, {.fd = CHANNEL_FD}};
        if (errno != EAGAIN || poll(watched, 2, -1) < 0)
            leave(relay);
        if (watched[1].revents != 0)
            return;
    }
}

static void
refresh(Relay *relay)
{
    relay->listening = !relay->paused && !relay->orphaned && modes_update(&record->modes);
}

/* Returns whether more may be waiting. The first byte of each read says what the rest is. */
static bool
pass_output(Relay *relay)
{
    unsigned char packet[1 + CHUNK];
    ssize_t count = read(record->modes.master, packet, sizeof packet);
    if (count < 0 && errno == EAGAIN)
        return false;
    if (count <= 0) {
        show(relay, filter_undo(&filter, filtered));
        leave(relay);
    }

    if (packet[0] == TIOCPKT_DATA)
        show(relay, filter_run(&filter, packet + 1, (size_t)count - 1, filtered));
    else if (packet[0] & TIOCPKT_IOCTL)
        refresh(relay);
    return true;
}

static bool
note_copied(const char *text)
{
    return copied_note(copied, text);
}

/* Sets @answer, to "" if none comes. A late one to an earlier question is thrown away. */
static void
ask_launcher(char gesture, const char *path, char answer[GESTURE_ANSWER_MAX])
{
    char question[GESTURE_QUESTION_MAX];
    size_t length = (size_t)snprintf(question, sizeof question, "%c%s", gesture, path) + 1;
    struct pollfd channel = {TERMINAL_GESTURES_FD, POLLIN};
    while (poll(&channel, 1, 0) > 0 && read(channel.fd, answer, GESTURE_ANSWER_MAX) > 0) {
    }
    if (write(channel.fd, question, length) < 0 || poll(&channel, 1, GESTURE_SECONDS * 1000) <= 0 ||
        read(channel.fd, answer, GESTURE_ANSWER_MAX) <= 0) {
        *answer = '\0';
        (void)!write(channel.fd, "", 1);
    }
    answer[GESTURE_ANSWER_MAX - 1] = '\0';
}

/* Unless that would leave no room for the @rest of the read. */
static void
paste_answer(Relay *relay, const char *answer, size_t rest)
{
    char *end = (char *)relay->typed + relay->typed_length;
    size_t room = sizeof relay->typed - relay->typed_length - rest;
    if (*answer != '\0' && strlen(answer) + sizeof PASTE_START + sizeof PASTE_END <= room)
        relay->typed_length += (size_t)snprintf(end, room, PASTE_START "%s" PASTE_END, answer);
}

/* All of @input goes to the command, but for a Ctrl-V that an image takes the place of. The end of
 * a drop waits until its file is there. */
static void
take_gestures(Relay *relay, const unsigned char *input, size_t length)
{
    char path[PATH_MAX], answer[GESTURE_ANSWER_MAX];
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);

    size_t key = relay->paste.is_open ? 0 : gesture_find_paste_key(input, length);
    if (key > 0) {
        ask_launcher(GESTURE_IMAGE, "", answer);
        relay->typed_length = *answer == '/' ? 0 : key;
        memcpy(relay->typed, input, relay->typed_length);
        paste_answer(relay, answer, length - key);
    }
    for (size_t i = key; i < length; i++) {
        relay->typed[relay->typed_length++] = input[i];
        if (!paste_feed(&relay->paste, input[i], now.tv_sec * 1000 + now.tv_nsec / 1000000, path))
            continue;
        ask_launcher(copied_has(copied, relay->paste.text) ? GESTURE_COPIED_FILE : GESTURE_FILE,
                     path, answer);
        paste_answer(relay, answer, length - i - 1);
    }
}

static void
take_input(Relay *relay)
{
    relay->listening = modes_input_is_ours(&record->modes);
    if (!relay->listening)
        return;

    unsigned char input[CHUNK];
    ssize_t count = read(STDIN_FILENO, input, sizeof input);
    if (count == 0)
        input[count++] = modes_prepare_eof(&record->modes);
    if (count < 0) {
        relay->listening = errno == EAGAIN;
        return;
    }
    if (relay->has_gestures && filter_takes_pastes(&filter)) {
        take_gestures(relay, input, (size_t)count);
    } else {
        relay->paste.is_open = false;
        relay->paste.matched = relay->paste.length = 0;
        memcpy(relay->typed, input, relay->typed_length = (size_t)count);
    }
    relay->typed_at = time(NULL);
    relay->interrupt_was_last = input[count - 1] == record->modes.first.c_cc[VINTR];
}

static void
pass_input(Relay *relay)
{
    ssize_t count = write(record->modes.master, relay->typed, relay->typed_length);
    if (count > 0) {
        relay->typed_length -= (size_t)count;
        memmove(relay->typed, relay->typed + count, relay->typed_length);
    }
}

/* A program that edits no lines may have drawn a screen. Then the terminal is asked for a
 * notification, unless the desktop has one already. */
static void
show_note(Relay *relay, const Packet *note)
{
    struct termios inside;
    bool has_screen = tcgetattr(record->modes.master, &inside) < 0 || !(inside.c_lflag & ICANON);
    if (!has_screen || note->value == 0)
        show(relay, (size_t)snprintf((char *)filtered, sizeof filtered,
                                     has_screen ? "\033]9;%s\a" : "%s\r\n", note->text));
}

static void
hear_launcher(Relay *relay)
{
    Packet packet;
    if (!channel_receive(CHANNEL_FD, &packet, 0)) {
        if (errno == EAGAIN)
            return;
        if (record->undo_length > 0 && !relay->paused)
            (void)!write(STDOUT_FILENO, record->undo, record->undo_length);
        modes_restore(&record->modes);
        relay->orphaned = true;
        relay->paused = false;
    } else if (packet.kind == PACKET_PAUSE) {
        for (int left = PAUSE_CHUNKS_MAX; left > 0 && pass_output(relay);)
            left--;
        modes_restore(&record->modes);
        relay->paused = true;
        channel_tell(CHANNEL_FD, PACKET_READY, time(NULL) - relay->typed_at <= JUST_TYPED_SECONDS);
    } else if (packet.kind == PACKET_NOTE) {
        show_note(relay, &packet);
    } else {
        relay->paused = false;
    }
    refresh(relay);
}

static void
relay_step(Relay *relay)
{
    bool active = !relay->paused && !relay->orphaned;
    bool has_typed = relay->typed_length > 0;
    struct pollfd watched[] = {
        {.fd = relay->orphaned ? -1 : CHANNEL_FD, .events = POLLIN},
        {.fd = relay->paused ? -1 : record->modes.master,
         .events = (short)(POLLIN | (has_typed ? POLLOUT : 0))},
        {.fd = active ? STDIN_FILENO : -1, .events = relay->listening && !has_typed ? POLLIN : 0},
    };
    int ready = poll(watched, 3, active && !relay->listening ? RECHECK_MILLISECONDS : -1);

    if (ready < 0 || (watched[2].revents & ~POLLIN))
        leave(relay);
    if (ready == 0)
        refresh(relay);
    if (watched[0].revents != 0) {
        hear_launcher(relay);
        return;
    }
    if (watched[1].revents & ~POLLOUT)
        pass_output(relay);
    if (watched[1].revents & POLLOUT)
        pass_input(relay);
    if (watched[2].revents != 0)
        take_input(relay);
}

int
main(void)
{
    GString conf;
    record = mmap(NULL, sizeof *record, PROT_READ | PROT_WRITE, MAP_SHARED, TERMINAL_RECORD_FD, 0);
    if (record == MAP_FAILED || !conf_map(STDIN_FILENO, &conf) ||
        dup2(TERMINAL_INPUT_FD, STDIN_FILENO) < 0 || dup2(TERMINAL_OUTPUT_FD, STDOUT_FILENO) < 0 ||
        !isatty(STDIN_FILENO)) {
        fputs("slop-terminal is started by slop.\n", stderr);
        return 2;
    }
    closefrom(TERMINAL_INPUT_FD);

    /* What the keyboard sends to the whole job is for the launcher to pass on. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);

    Packet packet;
    if (!channel_receive(TERMINAL_INIT_FD, &packet, -1))
        _exit(0);

    Relay relay = {.has_gestures = conf_get(&conf, TERMINAL_CONF_GESTURES) != NULL};
    filter.note_copied = note_copied;
    if (conf_get(&conf, TERMINAL_CONF_UNRECORDED) != NULL)
        copied = -1;
    record->modes = (Modes){.outside = STDIN_FILENO,
                            .master = packet.fds[0],
                            .job = getpgrp(),
                            .exclusive = conf_get(&conf, TERMINAL_CONF_EXCLUSIVE) != NULL,
                            .is_input = conf_get(&conf, TERMINAL_CONF_INPUT) != NULL};
    if (!modes_start(&record->modes) || !seccomp_confine(&seccomp_terminal)) {
        perror("cannot relay the terminal");
        _exit(1);
    }
    record->is_in_use = true;
    refresh(&relay);
    const char *title = conf_get(&conf, TERMINAL_CONF_TITLE);
    if (title != NULL && record->modes.exclusive)
        show(&relay, filter_set_title(&filter, title, filtered));
    channel_tell(TERMINAL_INIT_FD, PACKET_READY, 0);
    close(TERMINAL_INIT_FD);
    for (;;)
        relay_step(&relay);
}
