/* Copies slop(1) from standard input to standard output, and lists under each of its subsections
 * the verbs that launcher/cli/verbs.c puts there. It runs at build time, and is not installed. */
#include <stdio.h>

#include "launcher/cli/verbs.h"

/* `This` becomes bold, but for a VALUE and for brackets in it. */
static void
print_marked(const char *text)
{
    g_autoptr(GRegex) plain = g_regex_new("([A-Z]+)|([][|]|[.]{3})", 0, 0, NULL);
    g_auto(GStrv) parts = g_strsplit(text, "`", -1);
    for (int i = 0; parts[i] != NULL; i++) {
        g_autofree char *marked =
            g_regex_replace(plain, parts[i], -1, 0, "\\\\fI\\L\\1\\E\\\\fR\\2\\\\fB", 0, NULL);
        g_autoptr(GString) bold = g_string_new(marked);
        g_string_replace(bold, "-", "\\-", 0);
        if (i % 2 == 0)
            fputs(parts[i], stdout);
        else
            printf("\\fB%s\\fR", bold->str);
    }
}

static void
print_verbs(const Verb *verbs)
{
    for (const Verb *verb = verbs; verb->name != NULL; verb++) {
        g_autofree char *words = g_strjoin(" ", verb->name, verb->action, NULL);
        g_autofree char *usage = g_strchomp(g_strjoin(" ", words, verb->usage, NULL));
        g_autofree char *title = g_strconcat("`slop ", usage, "`", NULL);
        fputs(verb == verbs || verb[-1].manual != NULL ? ".TP\n" : ", ", stdout);
        print_marked(title);
        if (verb->manual != NULL) {
            putchar('\n');
            print_marked(verb->manual);
            putchar('\n');
        }
    }
}

int
main(void)
{
    for (char line[BUFSIZ]; fgets(line, sizeof line, stdin) != NULL;) {
        fputs(line, stdout);
        for (const VerbFile *file = verb_files; file->verbs != NULL; file++) {
            g_autofree char *heading = g_strconcat(".SS ", file->section, "\n", NULL);
            if (g_str_equal(line, heading))
                print_verbs(file->verbs);
        }
    }
    return fflush(stdout) != 0;
}
