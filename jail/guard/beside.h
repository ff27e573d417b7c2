/* What a Jail writes beside its project. The folders above the project, and the home, are the
 * Jail's own, and end with it. So nothing can be made in the former; what is left in the home, but
 * for the settings that programs hide there, is copied to the Exchange. So is what is left in
 * /tmp, if the project lies directly there. */
#pragma once

#include "jail/guard/calls.h"

/* Call it in the Jail's mount namespace, before the command starts. */
void beside_start(void);

/* Refuses @call, or has a word to say on it, or neither. */
CallResult beside_judge(const JailCall *call);

/* Once the Jail has ended. */
void beside_finish(void);
