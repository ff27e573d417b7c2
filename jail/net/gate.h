/* What the launcher must know of the Gate's timing. */
#pragma once

/* After the Jail has ended, the Gate still sends what the Jail wrote: for this long in all, and
 * until nothing has moved for this long. If the launcher is gone, nobody waits, and it is
 * configuration. */
#define GATE_LINGER_SECONDS 300
#define GATE_LINGER_IDLE_SECONDS 30
#define GATE_LINGER_ORPHAN_SECONDS 3
