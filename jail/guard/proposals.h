/* A Jail's changes to a locked git config. git writes the new config beside the old one, and fails
 * to rename it onto the mount. Then shim.c, loaded into git, sends a packet to PROPOSAL_ADDRESS
 * with two descriptors: the config, and the new file. The answer is PROPOSAL_TAKEN, or a line
 * to print. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PROPOSAL_ADDRESS ((struct sockaddr_un){AF_UNIX, "\0slop-git"}) /* in the Jail's network */
#define PROPOSAL_TAKEN "ok"
#define PROPOSAL_ANSWER_MAX 512

/* Serves them from the loop of gate/loop.h. Returns false with errno set. */
bool proposals_init(int listener);
