/* The pipes that connections are spliced through. One is held only while bytes wait in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct Pipe Pipe;

/* An empty one, or NULL with errno set. */
Pipe *pipe_take(void);
void pipe_give_back(Pipe *pipe, bool is_empty);

/* As splice does, and without waiting: at most @most bytes from or to @socket. */
ssize_t pipe_fill(Pipe *pipe, int socket, uint64_t most);
ssize_t pipe_drain(const Pipe *pipe, int socket, size_t most);
