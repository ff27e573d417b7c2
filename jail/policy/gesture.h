/* What the terminal relay and the launcher say to each other about a gesture of the user's. The
 * relay sends one packet: a letter, a path or nothing, and a NUL. The launcher answers with a text
 * and a NUL, and the relay pastes that text. For an image, a path takes the key's place. A NUL
 * alone takes a question back: by a late answer's time, the clipboard may hold something else. */
#pragma once

#include <limits.h>

#define GESTURE_FILE 'f'
#define GESTURE_COPIED_FILE 'c' /* a Jail may have put this path on the clipboard */
#define GESTURE_IMAGE 'i'

#define GESTURE_QUESTION_MAX (1 + PATH_MAX)
#define GESTURE_ANSWER_MAX 256
#define GESTURE_SECONDS 10       /* for the answer */
#define GESTURE_MEGABYTES_MAX 32 /* of a file or an image */
