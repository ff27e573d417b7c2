#include "launcher/packages/inside/command.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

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

int
become(Command *command)
{
    if (command->for_corepack != NULL)
        g_ptr_array_insert(command->words, 1, command->for_corepack);
    g_ptr_array_add(command->words, NULL);
    return inside_run(command->for_corepack != NULL ? "corepack" : command->program->name,
                      (char **)command->words->pdata);
}

/* A terminal's signals reach the child by themselves. */
int
run_and_wait(Command *command)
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
        _exit(become(command));
    }
    int status = 0;
    for (siginfo_t heard; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(&all, &heard) > 0 && heard.si_signo != SIGCHLD && heard.si_code == SI_USER)
            kill(child, heard.si_signo);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}
