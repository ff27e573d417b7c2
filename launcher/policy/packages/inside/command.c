#include "launcher/policy/packages/inside/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SILENCE_SECONDS 5

bool
is_among(const char *word, const char *list)
{
    g_auto(GStrv) words = g_strsplit(list != NULL ? list : "", " ", -1);
    return word != NULL && g_strv_contains((const char *const *)words, word);
}

const char *
word_at(const Command *command, unsigned index)
{
    return index < command->words->len ? command->words->pdata[index] : NULL;
}

unsigned
find_word(const Command *command, unsigned start, const char *patterns)
{
    g_auto(GStrv) each = g_strsplit(patterns != NULL ? patterns : "", " ", -1);
    for (unsigned i = start; i < command->words->len && !g_str_equal(word_at(command, i), "--");
         i++)
        for (char **pattern = each; *pattern != NULL; pattern++)
            if (g_pattern_match_simple(*pattern, word_at(command, i)))
                return i;
    return 0;
}

const char *
find_operand(const Command *command, unsigned start)
{
    while (word_at(command, start) != NULL && *word_at(command, start) == '-')
        start++;
    return word_at(command, start);
}

Command
make_command(const Command *command, const char *list, unsigned start)
{
    Command made = {command->program, g_ptr_array_new(), command->start};
    g_ptr_array_add(made.words, command->words->pdata[0]);
    for (char *word = strtok(g_strdup(list), " "); word != NULL; word = strtok(NULL, " "))
        g_ptr_array_add(made.words, word);
    for (unsigned i = start; i < command->words->len; i++)
        g_ptr_array_add(made.words, command->words->pdata[i]);
    return made;
}

char *
make_cutoff(const char *name)
{
    g_autoptr(GDateTime) then = age_cutoff();
    g_autofree char *date = g_date_time_format(then, "%FT%H:00:00Z");
    return g_strconcat(name, date, NULL);
}

int
become(Command *command)
{
    if (command->start != NULL) {
        g_ptr_array_insert(command->words, 1, command->start[1]);
        command->words->pdata[0] = command->start[0];
    }
    g_ptr_array_add(command->words, NULL);
    return inside_run(command->words->pdata[0], (char **)command->words->pdata);
}

/* A terminal's signals reach the child by themselves. With @streams, which take the place of its
 * input and of both outputs, it is not the user's command, and so a signal ends the wrapper too. */
static int
run_with(Command *command, const int *streams)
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
        _exit(become(command));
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

int
run_and_wait(Command *command)
{
    return run_with(command, NULL);
}

char *
ask(Command command, const char *input, bool *succeeded)
{
    int streams[2];
    for (size_t i = 0; i < G_N_ELEMENTS(streams); i++)
        streams[i] = open("/dev/shm", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    bool has_run = pwrite(streams[0], input, strlen(input), 0) >= 0 && streams[1] >= 0 &&
                   run_with(&command, streams) == 0;
    if (succeeded != NULL)
        *succeeded = has_run;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", streams[1]);
    char *printed = inside_read(path);
    close(streams[0]);
    close(streams[1]);
    return printed;
}
