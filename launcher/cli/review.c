/* slop hosts review: answering for the hosts that launches in the ask mode hold. */
#include "launcher/cli/verbs.h"

#include <poll.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#define LOOK_MILLISECONDS 250

static const char *const answers[] = {"once", "always", "never", NULL};

static const char *
text_of(const json_t *question, const char *key)
{
    const char *text = wire_text(question, key);
    return text != NULL ? text : "";
}

static json_t *
gather(const char *folder)
{
    json_t *all = json_array();
    g_auto(GStrv) launch_dirs = launch_dir_list(folder);
    for (char **launch_dir = launch_dirs; *launch_dir != NULL; launch_dir++) {
        g_autofree char *text =
            control_socket_receive(control_socket_send(*launch_dir, "questions"));
        json_auto_t *questions = text != NULL ? json_loads(text, 0, NULL) : NULL;
        json_array_extend(all, questions);
    }
    return all;
}

static bool
answer(const char *folder, const json_t *question, const char *word)
{
    g_autofree char *launch_dir = g_build_filename(folder, text_of(question, "launch"), NULL);
    g_autofree char *request = g_strdup_printf("answer %s %s", word, text_of(question, "host"));
    g_autofree char *reply = control_socket_receive(control_socket_send(launch_dir, request));
    return g_strcmp0(reply, CONTROL_OK) == 0;
}

/* The answer that @typed begins, or NULL. */
static const char *
complete(const char *typed)
{
    for (const char *const *word = answers; *typed != '\0' && *word != NULL; word++)
        if (g_str_has_prefix(*word, typed))
            return *word;
    return NULL;
}

static bool
answer_by_name(const char *folder, char **words, GError **error)
{
    g_autofree char *entry = whitelist_normal_form(words[0], NULL);
    if (entry == NULL || g_strv_length(words) != 2 || !g_strv_contains(answers, words[1])) {
        call_misuse(error, "usage: slop hosts review [HOST once|always|never]");
        return false;
    }

    json_auto_t *questions = gather(folder);
    bool any = false;
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (g_str_equal(text_of(json_array_get(questions, i), "host"), entry))
            any |= answer(folder, json_array_get(questions, i), words[1]);
    return any ||
           fail_with(error, "no launch is waiting for %s. To allow it anyway: slop hosts add %s",
                     entry, entry);
}

/* Returns false at the end of the input. What was typed before the question is no answer to it. */
static bool
ask(const char *folder, const json_t *question, json_t *skipped)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
    say("%s in project %s wants to connect to %s.", text_of(question, "agent"),
        text_of(question, "project"), text_of(question, "host"));
    fputs(
        "Allow it [o]nce (this launch), [a]lways (that project) or [n]ever (there, whatever is listed)? ",
        stderr);

    char line[64];
    if (fgets(line, sizeof line, stdin) == NULL) {
        fputc('\n', stderr);
        return false;
    }
    g_autofree char *typed = g_strstrip(g_ascii_strdown(line, -1));
    if (complete(typed) == NULL) {
        say("Left unanswered.");
        json_array_append(skipped, (json_t *)question);
    } else if (!answer(folder, question, complete(typed))) {
        say("That launch is not waiting any more. To allow it anyway: slop hosts add %s",
            text_of(question, "host"));
    }
    return true;
}

static bool
holds(const json_t *questions, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(questions); i++) {
        const json_t *question = json_array_get(questions, i);
        if (g_str_equal(text_of(question, "launch"), text_of(wanted, "launch")) &&
            g_str_equal(text_of(question, "host"), text_of(wanted, "host")))
            return true;
    }
    return false;
}

/* On a terminal it waits for further questions. */
static void
converse(const char *folder)
{
    json_auto_t *skipped = json_array();
    for (bool has_said = false;;) {
        json_auto_t *questions = gather(folder);
        for (size_t i = json_array_size(skipped); i-- > 0;)
            if (!holds(questions, json_array_get(skipped, i)))
                json_array_remove(skipped, i);
        size_t next = 0;
        while (next < json_array_size(questions) && holds(skipped, json_array_get(questions, next)))
            next++;

        if (next < json_array_size(questions)) {
            if (!ask(folder, json_array_get(questions, next), skipped))
                return;
            has_said = false;
            continue;
        }
        if (!has_said)
            say("No more questions%s.", say_can_ask() ? " for now. Press Enter to leave" : "");
        has_said = true;
        if (!say_can_ask() || poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                                   LOOK_MILLISECONDS) != 0) {
            tcflush(STDIN_FILENO, TCIFLUSH);
            return;
        }
    }
}

static int
verb_hosts_review(const Call *call, GError **error)
{
    g_autofree char *folder = call_find_launch_dirs(call, error);
    if (folder == NULL)
        return -1;
    if (call->words[0] != NULL)
        return answer_by_name(folder, call->words, error) ? 0 : -1;

    if (options_has(call->options, OPTION_JSON)) {
        json_auto_t *questions = gather(folder);
        say_json(questions);
    } else {
        converse(folder);
    }
    return 0;
}

const Verb review_verbs[] = {
    {"hosts", "review", verb_hosts_review, OPERANDS_ANY, TAKES(JSON), "[HOST once|always|never]",
     "Answers the questions of launches in the `ask` mode.",
     "  slop hosts review [HOST once|always|never]\n", .second_operands = "once, always, never"},
    {0},
};
