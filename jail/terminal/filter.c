#include "jail/terminal/filter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define CONTROL_SEQUENCE_MAX 256
#define KEYBOARD_DEPTH_MAX 64
#define BRACKETED_PASTE 2004

enum {
    BEL = 0x07,
    ENQ = 0x05,
    SO = 0x0e,
    SI = 0x0f,
    CAN = 0x18,
    SUB = 0x1a,
    ESC = 0x1b,
    DEL = 0x7f
};

enum {
    IN_TEXT,
    IN_CHARACTER, /* a UTF-8 character has begun */
    IN_ESCAPE,
    IN_CONTROL, /* CSI */
    IN_COMMAND, /* OSC */
    IN_COMMAND_END,
    IN_STRING, /* DCS, APC, PM, SOS, screen's title: none passes */
};

/* DEC private modes that leave a shell hard to use, and their usual settings. */
static const struct {
    unsigned short number;
    bool usual;
} modes[] = {
    {1049, false}, {1047, false}, {47, false},   {1, false},    {5, false},    {6, false},
    {7, true},     {9, false},    {25, true},    {66, false},   {1000, false}, {1002, false},
    {1003, false}, {1004, false}, {1005, false}, {1006, false}, {1015, false}, {1016, false},
    {2004, false}, {2026, false}, {2031, false}, {2048, false},
};

enum {
    LEFT_COLOUR,
    LEFT_KEYPAD,
    LEFT_KEYS,
    LEFT_FLAGS,
    LEFT_MARGINS,
    LEFT_CHARSET,
    LEFT_SHIFT,
    LEFT_TITLE
};

static const char *const leftover_cures[] = {
    [LEFT_COLOUR] = "\033[m",    [LEFT_KEYPAD] = "\033>",
    [LEFT_KEYS] = "\033[>4m",    [LEFT_FLAGS] = "\033[=0u",
    [LEFT_CHARSET] = "\033(B",   [LEFT_SHIFT] = "\017",
    [LEFT_TITLE] = "\033[23;0t", [LEFT_MARGINS] = "\0337\033[r\0338",
};

static void
set_bit(uint32_t *bits, size_t index, bool on)
{
    *bits = (*bits & ~(1U << index)) | ((uint32_t)on << index);
}

static bool
consists_of(const char *text, const char *allowed)
{
    return text[strspn(text, allowed)] == '\0';
}

/* How long the UTF-8 character at @text is; 0 if its @length bytes are only its start; -1 if it is
 * malformed or a C1 control, which terminals obey as they do ESC. */
static int
character_length(const unsigned char *text, size_t length)
{
    unsigned lead = text[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return -1;

    size_t whole = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    unsigned low = lead == 0xc2 || lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < whole; i++, low = 0x80, high = 0xbf) {
        if (i == length)
            return 0;
        if (text[i] < low || text[i] > high)
            return -1;
    }
    return (int)whole;
}

/* @text follows ESC. Cursor moves, keypad modes, tab stops, a reset, and character sets. */
static bool
judge_escape(TerminalFilter *filter, const char *text)
{
    if (text[1] != '\0') {
        if (text[0] == '(')
            set_bit(&filter->leftovers, LEFT_CHARSET, text[1] != 'B');
        return strchr("()*+#", text[0]) != NULL && text[2] == '\0';
    }
    if (text[0] == '=' || text[0] == '>')
        set_bit(&filter->leftovers, LEFT_KEYPAD, text[0] == '=');
    return strchr("78=>DEHMc", text[0]) != NULL;
}

static bool
judge_modes(TerminalFilter *filter, const char *list, bool on)
{
    uint32_t changed = filter->modes;
    for (const char *item = list; item != NULL; item = strchr(item + 1, ';')) {
        unsigned long number = strtoul(item + 1, NULL, 10);
        /* VT52 and Tektronix have other grammars. A huge number may wrap to one of them. */
        if (number == 2 || number == 38 || number > UINT16_MAX)
            return false;
        for (size_t i = 0; i < COUNT(modes); i++)
            if (modes[i].number == number)
                set_bit(&changed, i, on != modes[i].usual);
    }
    filter->modes = changed;
    return true;
}

static void
note_keyboard(TerminalFilter *filter, const char *text)
{
    unsigned long number = strtoul(text + 1, NULL, 10);
    unsigned long pops = number > 0 ? number : 1;
    if (text[0] == '>' && filter->keyboard_depth < KEYBOARD_DEPTH_MAX)
        filter->keyboard_depth++;
    if (text[0] == '<')
        filter->keyboard_depth -= pops < filter->keyboard_depth ? pops : filter->keyboard_depth;
    if (text[0] == '=')
        set_bit(&filter->leftovers, LEFT_FLAGS, number != 0);
}

/* @text follows CSI, and ends with @final. */
static bool
judge_control(TerminalFilter *filter, const char *text, char final)
{
    unsigned long first = strtoul(text, NULL, 10);
    switch (final) {
    case 'h':
    case 'l':
        return text[0] != '?' || judge_modes(filter, text, final == 'h');
    case 't': /* sizes and the title stack; not 20 and 21, which type the title back */
        return strchr(DIGITS, text[0]) != NULL &&
               (first == 14 || first == 16 || first == 18 || first == 22 || first == 23);
    case 'm':
        if (strncmp(text, ">4", 2) == 0)
            set_bit(&filter->leftovers, LEFT_KEYS, strpbrk(text + 2, "123") != NULL);
        else if (text[0] != '>' && text[0] != '?')
            set_bit(&filter->leftovers, LEFT_COLOUR, !consists_of(text, "0m"));
        return true;
    case 'r':
        set_bit(&filter->leftovers, LEFT_MARGINS, text[0] != 'r');
        return true;
    case 'u':
        note_keyboard(filter, text);
        return true;
    default: /* not printing (i), nor the checksums that read the screen (y) */
        return strchr("@ABCDEFGHIJKLMPSTXZ`abcdefgnpqs", final) != NULL;
    }
}

/* Whether it is UTF-8, with no control but the @allowed ones. */
static bool
is_text(const char *text, size_t length, const char *allowed)
{
    for (size_t at = 0; at < length;) {
        unsigned char byte = (unsigned char)text[at];
        int step = character_length((const unsigned char *)text + at, length - at);
        if (step <= 0 || (byte < ' ' && (byte == '\0' || strchr(allowed, byte) == NULL)))
            return false;
        at += (size_t)step;
    }
    return true;
}

/* Returns the length of the @text; or -1 for any spelling on which decoders may differ. */
static ssize_t
decode_base64(const char *data, char *text)
{
    static const char digits[] = LETTERS DIGITS "+/";
    size_t count = strspn(data, digits), padding = strspn(data + count, "="), length = 0;
    if (data[count + padding] != '\0' || padding > 2 || (count + padding) % 4 != 0)
        return -1;

    uint32_t bits = 0;
    for (size_t i = 0; i < count; i++) {
        bits = (bits & 0xff) << 6 | (uint32_t)(strchr(digits, data[i]) - digits);
        if (i % 4 > 0)
            text[length++] = (char)(bits >> (6 - 2 * (i % 4)) & 0xff);
    }
    return (ssize_t)length;
}

/* SELECTION;BASE64 sets the clipboard. With "?" as the data, it would ask for it. What is set may
 * come back as input, where a control would pass for a key, or for the start of another paste. */
static bool
sets_clipboard(const TerminalFilter *filter, const char *text)
{
    static char copied[FILTER_SEQUENCE_MAX];
    const char *data = text + strspn(text, "cpqs01234567");
    ssize_t length = *data == ';' ? decode_base64(data + 1, copied) : -1;
    if (length < 0 || !is_text(copied, (size_t)length, "\t\n\f\r"))
        return false;
    copied[length] = '\0';
    return filter->note_copied == NULL || filter->note_copied(copied);
}

/* kitty's, as KEY=VALUE:…;TEXT. Other keys and values have the terminal load an image, or type back
 * the notification's identifier. So of the questions whether it shows any, only opencode's passes,
 * whose identifier is fixed. */
static bool
only_notifies(const char *text)
{
    static const char *const settings[] = {"p=title", "p=body", "a=focus", "a=-focus", "c=0"};
    if (strcmp(text, "i=opentui-notifications:p=?;") == 0)
        return true;

    for (; *text != ';'; text += *text == ':') {
        size_t length = strspn(text, LETTERS DIGITS "=_-+./");
        bool passes = length >= 2 && text[1] == '=' && strchr("defiotuw", text[0]) != NULL;
        for (size_t i = 0; i < COUNT(settings); i++)
            passes |= length == strlen(settings[i]) && strncmp(text, settings[i], length) == 0;
        if (!passes)
            return false;
        text += length;
    }
    return true;
}

/* Progress, or a notification. A number that stands alone is a command to ConEmu. */
static bool
is_no_conemu_command(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits == 0 || strncmp(text, "4;", 2) == 0 ||
           (text[digits] == ' ' && strchr(text, ';') == NULL);
}

/* @text follows OSC, and holds no C0 control. */
static bool
judge_command(const TerminalFilter *filter, const char *text, size_t length)
{
    if (!is_text(text, length, ""))
        return false;

    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || digits > 3 || (text[digits] != ';' && text[digits] != '\0'))
        return false;
    const char *rest = text + digits + (text[digits] == ';');

    switch (strtoul(text, NULL, 10)) {
    case 0: /* titles */
    case 1:
    case 2:
    case 8: /* links */
        return true;
    case 4: /* colours, and questions about them */
    case 10:
    case 11:
    case 12:
    case 104:
    case 110:
    case 111:
    case 112:
        return consists_of(rest, LETTERS DIGITS ";:/#?");
    case 9:
        return is_no_conemu_command(rest);
    case 99:
        return only_notifies(rest);
    case 777:
        return strncmp(rest, "notify;", strlen("notify;")) == 0;
    case 52:
        return sets_clipboard(filter, rest);
    default:
        return false;
    }
}

static void
begin(TerminalFilter *filter, int state, unsigned char byte)
{
    filter->state = state;
    filter->held[0] = byte;
    filter->length = 1;
    filter->overflowed = false;
}

static void
hold(TerminalFilter *filter, unsigned char byte, size_t limit)
{
    if (filter->length + 1 < limit)
        filter->held[filter->length++] = byte;
    else
        filter->overflowed = true;
    filter->held[filter->length] = '\0';
}

static unsigned char *
append(unsigned char *output, const char *text)
{
    return mempcpy(output, text, strlen(text));
}

static unsigned char *
finish(TerminalFilter *filter, bool passes, unsigned char *output)
{
    filter->state = IN_TEXT;
    return passes ? mempcpy(output, filter->held, filter->length) : output;
}

static unsigned char *
finish_command(TerminalFilter *filter, const char *terminator, unsigned char *output)
{
    bool passes = !filter->overflowed &&
                  judge_command(filter, (const char *)filter->held + 2, filter->length - 2);
    char *rest = NULL;
    if (passes && filter->title[0] != '\0' &&
        strtoul((const char *)filter->held + 2, &rest, 10) <= 2) {
        output = append(append(append(output, "\033]0;"), filter->title), *rest != '\0' ? " " : "");
        return append(append(finish(filter, false, output), rest + (*rest != '\0')), terminator);
    }
    return append(finish(filter, passes, output), passes ? terminator : "");
}

static unsigned char *
step_escape(TerminalFilter *filter, unsigned char byte, unsigned char *output)
{
    bool first = filter->length == 1;
    hold(filter, byte, CONTROL_SEQUENCE_MAX);
    if (first && byte == '[')
        filter->state = IN_CONTROL;
    else if (first && byte == ']')
        filter->state = IN_COMMAND;
    else if (first && strchr("PX^_k", byte) != NULL)
        filter->state = IN_STRING;
    else if (byte >= '0')
        return finish(filter, byte < DEL && judge_escape(filter, (const char *)filter->held + 1),
                      output);
    return output;
}

static unsigned char *
step_control(TerminalFilter *filter, unsigned char byte, unsigned char *output)
{
    hold(filter, byte, CONTROL_SEQUENCE_MAX);
    if (byte < '@')
        return output;
    return finish(filter,
                  byte < DEL && !filter->overflowed &&
                      judge_control(filter, (const char *)filter->held + 2, (char)byte),
                  output);
}

/* ESC, CAN and SUB end whatever has begun. Other controls act at once, except inside strings. */
static unsigned char *
step_c0(TerminalFilter *filter, unsigned char byte, unsigned char *output)
{
    if (byte == ESC && filter->state == IN_COMMAND) {
        filter->state = IN_COMMAND_END;
    } else if (byte == ESC) {
        begin(filter, IN_ESCAPE, ESC);
    } else if (byte == BEL && filter->state == IN_COMMAND) {
        output = finish_command(filter, "\a", output);
    } else if (byte == CAN || byte == SUB || (byte == BEL && filter->state == IN_STRING)) {
        filter->state = IN_TEXT;
    } else if (filter->state != IN_COMMAND && filter->state != IN_STRING && byte != ENQ) {
        if (byte == SO || byte == SI)
            set_bit(&filter->leftovers, LEFT_SHIFT, byte == SO);
        *output++ = byte;
    }
    return output;
}

static unsigned char *
step(TerminalFilter *filter, unsigned char byte, unsigned char *output)
{
    if (filter->state == IN_COMMAND_END) {
        if (byte == '\\')
            return finish_command(filter, "\033\\", output);
        begin(filter, IN_ESCAPE, ESC);
    }
    if (filter->state == IN_CHARACTER) {
        hold(filter, byte, FILTER_SEQUENCE_MAX);
        int length = character_length(filter->held, filter->length);
        if (length >= 0)
            return length > 0 ? finish(filter, true, output) : output;
        output = append(finish(filter, false, output), "\uFFFD");
        if ((byte & 0xc0) == 0x80)
            return output;
    }
    if (byte < ' ')
        return step_c0(filter, byte, output);

    switch (filter->state) {
    case IN_ESCAPE:
        return step_escape(filter, byte, output);
    case IN_CONTROL:
        return step_control(filter, byte, output);
    case IN_COMMAND:
        hold(filter, byte, FILTER_SEQUENCE_MAX);
        return output;
    case IN_STRING:
        return output;
    default:
        begin(filter, IN_CHARACTER, byte);
        int length = character_length(&byte, 1);
        if (length < 0)
            return append(finish(filter, false, output), "\uFFFD");
        return length > 0 ? finish(filter, true, output) : output;
    }
}

size_t
filter_run(TerminalFilter *filter, const unsigned char *input, size_t length, unsigned char *output)
{
    unsigned char *end = output;
    for (size_t i = 0; i < length; i++)
        end = step(filter, input[i], end);
    return (size_t)(end - output);
}

bool
filter_takes_pastes(const TerminalFilter *filter)
{
    for (size_t i = 0; i < COUNT(modes); i++)
        if (modes[i].number == BRACKETED_PASTE)
            return filter->modes & (1U << i);
    return false;
}

size_t
filter_undo(const TerminalFilter *filter, unsigned char *output)
{
    unsigned char *end = output;
    char sequence[32];

    if (filter->keyboard_depth > 0) {
        snprintf(sequence, sizeof sequence, "\033[<%uu", filter->keyboard_depth);
        end = append(end, sequence);
    }
    for (size_t i = 0; i < COUNT(modes); i++) {
        if (filter->modes & (1U << i)) {
            snprintf(sequence, sizeof sequence, "\033[?%u%c", modes[i].number,
                     modes[i].usual ? 'h' : 'l');
            end = append(end, sequence);
        }
    }
    for (size_t i = 0; i < COUNT(leftover_cures); i++)
        if (filter->leftovers & (1U << i))
            end = append(end, leftover_cures[i]);
    return (size_t)(end - output);
}

size_t
filter_set_title(TerminalFilter *filter, const char *title, unsigned char *output)
{
    snprintf(filter->title, sizeof filter->title, "%s", title);
    set_bit(&filter->leftovers, LEFT_TITLE, true);
    return (size_t)(append(append(append(output, "\033[22;0t\033]0;"), filter->title), "\a") -
                    output);
}
