#include "launcher/run/renewal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/session/api-key.h"

#define COMMAND_SECONDS 20
#define WORDS_SIZE_MAX 1024

static void
answer(int relay, const Secret *key)
{
    if (key != NULL)
        send(relay, key->bytes, key->length, MSG_NOSIGNAL | MSG_DONTWAIT);
    send(relay, "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* The child has the relay as its input, and its words as its output. The command ends with it. */
static _Noreturn void
give_up(int number)
{
    static const char words[] =
        "its keyCommand took over " G_STRINGIFY(COMMAND_SECONDS) " seconds.";
    bool has_told = write(STDOUT_FILENO, words, sizeof words - 1) > 0;
    _exit(write(STDIN_FILENO, "\n", 1) == 1 && has_told ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void
renew(const Launch *launch, int relay, int words)
{
    sigset_t none;
    sigemptyset(&none);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 || dup2(relay, STDIN_FILENO) < 0 ||
        dup2(words, STDOUT_FILENO) < 0 || dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) < 0 ||
        signal(SIGALRM, give_up) == SIG_ERR || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    alarm(COMMAND_SECONDS);

    const Places *places = launch->request->places;
    const Account *account = launch->session->account;
    g_autoptr(GError) error = NULL;
    g_autoptr(Exposure) exposure = agent_exposure_new(places, NULL); /* as it is by now */
    Secret *key = api_key_fetch(account, places, exposure, &error);
    alarm(0);
    if (key == NULL || !identity_check_sealed_key(account, key, &error))
        dprintf(STDOUT_FILENO, "%s", error->message);
    answer(STDIN_FILENO, error == NULL ? key : NULL);
    secret_free(key);
    _exit(EXIT_SUCCESS);
}

void
renewal_start(Renewal *renewal, const Launch *launch, int relay)
{
    g_free(renewal_end(renewal));
    g_autofd int words =
        launch->session->account->key_command != NULL ? memfd_create("words", MFD_CLOEXEC) : -1;
    pid_t child = words >= 0 ? fork() : -1;
    if (child == 0)
        renew(launch, relay, words);
    if (child > 0)
        *renewal = (Renewal){child, g_steal_fd(&words)};
    else
        answer(relay, NULL);
}

char *
renewal_end(Renewal *renewal)
{
    if (renewal->child == 0)
        return NULL;
    kill(renewal->child, SIGKILL);
    waitpid(renewal->child, NULL, 0);
    char words[WORDS_SIZE_MAX];
    ssize_t length = pread(renewal->words, words, sizeof words, 0);
    close(renewal->words);
    *renewal = (Renewal){0};
    return length > 0 ? g_strndup(words, (size_t)length) : NULL;
}
