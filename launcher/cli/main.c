/* slop: finds the verb, runs it, and turns its error into a message and an exit status. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "accounts/disk.h"
#include "broker/client.h"
#include "jail/sys/exit-status.h"
#include "launcher/agents/agent.h"
#include "launcher/cli/commands.h"
#include "launcher/host/error.h"
#include "launcher/host/progress.h"
#include "launcher/host/say.h"
#include "launcher/session/inner.h"
#include "vault/secret.h"

enum {
    STATUS_FAILED = 1,
    STATUS_MISUSE = 2
};

static const Command *
find_action(Call *call, GError **error)
{
    const Command *command =
        call->words[0] != NULL ? command_find(call->verb, call->words[0]) : NULL;
    if (command != NULL) {
        call->words++;
        return command;
    }

    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; commands[i].verb != NULL; i++)
        if (g_str_equal(commands[i].verb, call->verb))
            g_string_append_printf(known, "%s%s", known->len > 0 ? ", " : "", commands[i].action);
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "slop %s takes one of: %s.", call->verb,
                known->str);
    return NULL;
}

/* An extra word is not repeated: it may be a key. */
static bool
check_operands(const Command *command, const Call *call, const char *title, GError **error)
{
    static const struct {
        unsigned least;
        unsigned most;
        const char *words;
    } shapes[] = {
        [OPERANDS_NONE] = {0, 0, "no further words"},
        [OPERANDS_NAME] = {1, 1, "one Account's name"},
        [OPERANDS_NAME_OR_NONE] = {0, 1, "one Account's name"},
        [OPERANDS_NAME_AND_MORE] = {1, G_MAXUINT, "one Account's name"},
        [OPERANDS_HOSTS] = {1, G_MAXUINT, "one host or more"},
        [OPERANDS_FILES] = {1, G_MAXUINT, "one file or more"},
        [OPERANDS_ANY] = {0, G_MAXUINT},
        [OPERANDS_COMMAND] = {0, G_MAXUINT},
        [OPERANDS_AGENT] = {0, G_MAXUINT},
    };
    unsigned count = g_strv_length(call->words);
    if (count >= shapes[command->operands].least && count <= shapes[command->operands].most)
        return true;
    g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE, "slop %s takes %s. See: slop --help", title,
                shapes[command->operands].words);
    return false;
}

/* Whether @name may be an agent. If it only occurs in a file by chance, the launch will say so. */
static bool
may_be_agent(const char *name, const Options *options)
{
    if (agent_find(name) != NULL)
        return true;
    g_autoptr(Places) places = places_new(NULL);
    if (places != NULL && places->is_inside)
        inner_enter(places, NULL);
    return places != NULL && settings_mention(places, options, name);
}

/* The agent that slop is called as, through a link; or NULL. */
static const char *
find_own_name(const char *path)
{
    const char *name = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
    return !g_str_equal(name, "slop") && may_be_agent(name, &(Options){0}) ? name : NULL;
}

/* Reads the command line into @options and @call, and returns the verb's first row. */
static const Command *
read_words(char **words, Options *options, Call *call, GError **error)
{
    words = options_read(options, words, error);
    if (words == NULL)
        return NULL;

    const char *const *alias = options_find_alias(words[0]);
    call->verb = alias != NULL ? alias[0] : words[0];
    call->words = words + (words[0] != NULL);
    if (alias != NULL && alias[1] != NULL)
        *--call->words = (char *)alias[1];

    const Command *command = command_find(call->verb, NULL);
    if (command == NULL && may_be_agent(call->verb, options))
        return &agent_command;
    if (command == NULL) {
        g_set_error(error, LAUNCHER_ERROR, ERROR_MISUSE,
                    "\"%.100s\" is no agent and no verb. For any other command, use `slop run -- "
                    "COMMAND`. See: slop --help",
                    call->verb);
        return NULL;
    }
    if (command->operands == OPERANDS_COMMAND)
        call->words = options_read(options, call->words, error);
    else if (!command_is_launch(command) && !options_read_all(options, call->words, error))
        return NULL;
    return call->words != NULL ? command : NULL;
}

static int
run(const Command *command, Call *call, GError **error)
{
    g_autoptr(Places) places = places_new(error);
    call->places = places;
    if (places == NULL)
        return -1;

    bool works_inside =
        command->run == verb_status || command->run == verb_log || command->run == verb_complete;
    if (places->is_inside && command_is_launch(command) && !inner_enter(places, error))
        return -1;
    if (places->is_inside && !command_is_launch(command) && !works_inside) {
        g_set_error(
            error, LAUNCHER_ERROR, ERROR_FAILED,
            "slop %s does not work inside a Jail. Ask the user to run it in another terminal.",
            call->verb);
        return -1;
    }
    broker_set_dry(command->run == verb_validate || options_has(call->options, OPTION_DRY_RUN));
    return command->run(call, error);
}

/* Sets @found, once it is known, to what was asked for. */
static int
dispatch(char **argv, const Command **found, GError **error)
{
    g_auto(Options) options = {0};
    Call call = {.options = &options, .verb = find_own_name(argv[0]), .words = argv + 1};
    const Command *command =
        call.verb != NULL ? &agent_command : read_words(argv + 1, &options, &call, error);
    if (command == NULL)
        return -1;
    *found = command;

    if (options_has(&options, OPTION_HELP)) {
        print_help();
        return 0;
    }
    if (options_has(&options, OPTION_VERSION)) {
        say_result("slop " SLOP_VERSION);
        return 0;
    }
    if (command->action != NULL && (command = find_action(&call, error)) == NULL)
        return -1;

    g_autofree char *title = g_strjoin(" ", command->verb, command->action, NULL);
    if (!options_check(&options, command->options | EVERY_COMMAND_TAKES, title, error) ||
        !check_operands(command, &call, title, error))
        return -1;
    if (options_has(&options, OPTION_DEBUG))
        say_enable_debug();
    if (!options_has(&options, OPTION_QUIET))
        progress_enable();

    return run(command, &call, error);
}

/* The verb that @words mean, even if their options cannot be read; or NULL. */
static const Command *
guess_command(char **words)
{
    g_auto(Options) options = {0};
    char **rest = options_read(&options, words, NULL);
    if (rest != NULL)
        return *rest != NULL ? command_find(*rest, NULL) : &agent_command;

    for (; *words != NULL; words++)
        if (command_find(*words, NULL) != NULL)
            return command_find(*words, NULL);
    return NULL;
}

/* A launch keeps clear of the statuses that its command is likely to use. */
static int
failure_status(const Command *command, const GError *error)
{
    if (command != NULL && command_is_launch(command) &&
        !g_error_matches(error, LAUNCHER_ERROR, ERROR_NO_VERB))
        return g_error_matches(error, LAUNCHER_ERROR, ERROR_NOT_FOUND) ? STATUS_NOT_FOUND
                                                                       : STATUS_REFUSED;
    return g_error_matches(error, LAUNCHER_ERROR, ERROR_MISUSE) ||
                   g_error_matches(error, LAUNCHER_ERROR, ERROR_NO_VERB)
               ? STATUS_MISUSE
               : STATUS_FAILED;
}

/* A closed standard stream would be the next descriptor opened, and go to the Jail as such. */
static bool
settle_inheritance(void)
{
    for (int fd = 0; fd < 3; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return signal(SIGCHLD, SIG_DFL) != SIG_ERR;
}

int
main(int argc, char **argv)
{
    if (argc < 1 || !settle_inheritance())
        return STATUS_REFUSED;

    const Command *command = guess_command(argv + 1);
    g_autoptr(GError) error = NULL;
    int status = secrets_init(&error) ? dispatch(argv, &command, &error) : -1;
    if (status == 0 && fflush(stdout) != 0)
        g_set_error(&error, LAUNCHER_ERROR, ERROR_FAILED, "cannot write the output: %m");
    if (error == NULL)
        return status;

    g_autofree char *message = disk_advise(error->message);
    say("error: %s", message);
    return failure_status(command, error);
}
