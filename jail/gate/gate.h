/* What the launcher must know of the Gate's timing. */
#pragma once

/* After the Jail has ended, the Gate still sends what the Jail wrote: for this long in all, and
 * until nothing has moved for this long. */
#define GATE_LINGER_SECONDS 60
#define GATE_LINGER_IDLE_SECONDS 5
