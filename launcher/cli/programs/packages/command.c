#include "launcher/cli/programs/packages/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SILENCE_SECONDS 5

const char *
word_at(const Cmdline *command, unsigned index)
{
    return index < command->words->len ? command->words->pdata[index] : NULL;
}

unsigned
find_word(const Cmdline *command, unsigned start, const char *patterns)
{
    for (unsigned i = start; word_at(command, i) != NULL && !is_among(word_at(command, i), "--");
         i++)
        if (is_among(word_at(command, i), patterns))
            return i;
    return 0;
}

const char *
find_operand(const Cmdline *command, unsigned start)
{
    while (word_at(command, start) != NULL && *word_at(command, start) == '-')
        start++;
    return word_at(command, start);
}

void
insert_words(Cmdline *command, unsigned at, const char *list)
{
    for (char *word = strtok(g_strdup(list), " "); word != NULL; word = strtok(NULL, " "))
        g_ptr_array_insert(command->words, (int)at++, word);
}

Cmdline
make_command(const Cmdline *command, const char *list, unsigned start)
{
    Cmdline made = {command->program, g_ptr_array_copy(command->words, NULL, NULL), command->start};
    g_ptr_array_remove_range(made.words, 1, MIN(start, made.words->len) - 1);
    insert_words(&made, 1, list);
    return made;
}

int
exec_manager(Cmdline *command)
{
    if (command->start != NULL) {
        g_ptr_array_insert(command->words, 1, command->start[1]);
        command->words->pdata[0] = command->start[0];
    }
    g_ptr_array_add(command->words, NULL);
    return inside_run(command->words->pdata[0], (char **)command->words->pdata);
}

/* A terminal's signals reach the child by themselves. With @streams it is not the user's command,
 * and so a signal ends the wrapper too. */
int
run_and_wait(Cmdline *command, const int *streams)
{
    sigset_t all, before;
    sigemptyset(&all);
    for (const int *each = (const int[]){SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0}; *each != 0;
         each++)
        sigaddset(&all, *each);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &all, &before);

    pid_t child = fork();
    if (child <= 0) {
        prctl(PR_SET_PDEATHSIG, child == 0 ? SIGKILL : 0);
        sigprocmask(SIG_SETMASK, &before, NULL);
        for (int fd = 0; child == 0 && streams != NULL && fd <= STDERR_FILENO; fd++)
            dup2(streams[fd != STDIN_FILENO], fd);
        _exit(exec_manager(command));
    }
    int status = 0, ending = 0;
    const struct timespec *patience = streams != NULL ? &(struct timespec){SILENCE_SECONDS} : NULL;
    for (siginfo_t heard; waitpid(child, &status, WNOHANG) == 0;) {
        int number = sigtimedwait(&all, &heard, patience);
        if (number < 0 && errno == EAGAIN && g_steal_pointer(&patience) != NULL)
            dprintf(STDERR_FILENO, "[slop] trying the release age with your index first\n");
        if (number > 0 && number != SIGCHLD && heard.si_code == SI_USER)
            kill(child, number);
        ending = number > 0 && number != SIGCHLD ? number : ending;
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (streams != NULL && ending != 0)
        raise(ending);
    return status;
}

char *
run_unseen(Cmdline command, const char *input, bool *succeeded)
{
    int streams[2];
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
        streams[i] = open("/dev/shm", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    bool has_run = pwrite(streams[0], input, strlen(input), 0) >= 0 && streams[1] >= 0 &&
                   run_and_wait(&command, streams) == 0;
    if (succeeded != NULL)
        *succeeded = has_run;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", streams[1]);
    char *printed = inside_read(path);
    close(streams[0]);
    close(streams[1]);
    return printed;
}
