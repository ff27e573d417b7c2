#include "jail/net/inner/pipe.h"

#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

/* A wide pipe moves bulk in fewer calls. But a user's pipes share one allowance of 64 MiB, past
 * which all new ones are tiny, so few are widened, and only once they have been filled. */
#define USUAL_SIZE (64 << 10)
#define WIDE_SIZE (1 << 20)
#define WIDE_MAX 2

struct Pipe {
    int ends[2];
    bool is_wide;
};

static Pipe *spare;
static unsigned wide_count;

Pipe *
pipe_take(void)
{
    if (spare != NULL)
        return g_steal_pointer(&spare);

    Pipe made = {.is_wide = false};
    return pipe2(made.ends, O_NONBLOCK | O_CLOEXEC) == 0 ? g_memdup2(&made, sizeof made) : NULL;
}

static void
pipe_free(Pipe *pipe)
{
    wide_count -= pipe->is_wide;
    close(pipe->ends[0]);
    close(pipe->ends[1]);
    g_free(pipe);
}

void
pipe_give_back(Pipe *pipe, bool is_empty)
{
    if (!is_empty || (spare != NULL && !pipe->is_wide)) {
        pipe_free(pipe);
        return;
    }
    g_clear_pointer(&spare, pipe_free);
    spare = pipe;
}

ssize_t
pipe_fill(Pipe *pipe, int socket, uint64_t most)
{
    ssize_t count =
        splice(socket, NULL, pipe->ends[1], NULL, MIN(most, WIDE_SIZE), SPLICE_F_NONBLOCK);
    if (count >= USUAL_SIZE && !pipe->is_wide && wide_count < WIDE_MAX) {
        fcntl(pipe->ends[1], F_SETPIPE_SZ, WIDE_SIZE);
        pipe->is_wide = true;
        wide_count++;
    }
    return count;
}

ssize_t
pipe_drain(const Pipe *pipe, int socket, size_t most)
{
    return splice(pipe->ends[0], NULL, socket, NULL, most, SPLICE_F_NONBLOCK);
}
