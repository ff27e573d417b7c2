/* Letting in a file that the user drops on the terminal, or an image that they paste. The relay has
 * seen the gesture, this decides by where the file lies, and the guard by what it holds.
 *
 * The reason for a refusal is pasted after the path, where the user is looking. The Jail reads it
 * too, so it names nothing of the host's; and it is a comment to a shell. */
#pragma once

#include "launcher/run/launch.h"

/* Answers one question on the relay's @channel; see jail/policy/gesture.h. */
void gestures_answer(const Launch *launch, Jail *jail, int channel);
