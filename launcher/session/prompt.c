#include "launcher/session/prompt.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "launcher/host/say.h"

static struct termios echoing;

static void
restore_echo_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    signal(number, SIG_DFL);
    raise(number);
}

/* Flushing drops whatever was pasted after the line, which the shell would otherwise run. */
Secret *
prompt_secret(const char *question, size_t limit, GError **error)
{
    if (tcgetattr(STDIN_FILENO, &echoing) < 0)
        return secret_read(STDIN_FILENO, limit, SAY_ANSWER_SECONDS, false, error);

    static const int caught[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGTSTP};
    sighandler_t before[G_N_ELEMENTS(caught)];
    for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
        before[i] = signal(caught[i], caught[i] == SIGTSTP ? SIG_IGN : restore_echo_and_die);

    struct termios silent = echoing;
    silent.c_lflag = (silent.c_lflag & ~ECHO) | ICANON;
    tcsetattr(STDIN_FILENO, TCSANOW, &silent);
    fprintf(stderr, "%s: ", question);
    Secret *typed = secret_read(STDIN_FILENO, limit, SAY_ANSWER_SECONDS, true, error);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &echoing);
    fputc('\n', stderr);
    for (size_t i = 0; i < G_N_ELEMENTS(caught); i++)
        signal(caught[i], before[i]);
    return typed;
}
