/* slop --help. */
#include "launcher/verbs/verbs.h"

#include <stdio.h>

static const char help[] =
    "Usage:\n"
    "  slop [OPTIONS] AGENT [ARGS...]      Run claude, pi, opencode or codex in a Jail\n"
    "  slop pi-local | opencode-local      The same, offline, against local ollama Endpoints\n"
    "  slop run [OPTIONS] -- COMMAND...    Run any command there\n"
    "  slop shell [OPTIONS]                Run your shell there\n"
    "  slop jail-shell                     The same as: slop shell --as claude\n"
    "\n"
    "  slop accounts add NAME --type oauth [--provider P]\n"
    "  slop accounts add NAME --type apikey [--provider P]\n"
    "                    --key-file FILE | --key-command COMMAND | --key-stdin\n"
    "  slop accounts list | show NAME | default [NAME | --clear] | remove NAME [--yes]\n"
    "  slop accounts login NAME [--as AGENT] [-- ARGS...] | logout NAME [--as AGENT]\n"
    "  slop accounts import [NAME] [--as AGENT] [--from FILE] [--yes]\n"
    "  slop accounts restore NAME [--as AGENT] [--list | --generation N]\n"
    "  slop vault status | unlock | lock | rekey [--to keyring|passphrase|file]\n"
    "  slop localai status [--watch]       Probe the Endpoints\n"
    "  slop hosts add [--project] [--for 1h] HOST...\n"
    "  slop hosts remove [--project] HOST... | list [--as AGENT]\n"
    "  slop hosts review [HOST once|always|never]\n"
    "  slop log [--follow | --summary] [--project[=NAME]] [--account NAME] [--agent AGENT]\n"
    "           [--host PATTERN] [--verdict allowed|denied] [--since 1h]\n"
    "  slop ps                             List running launches\n"
    "  slop gc [--yes]                     List, or remove, Scratch, caches and stale state\n"
    "  slop init [--template T]            Write a slop.yaml, with context and skills\n"
    "  slop validate [--as AGENT]          Show what a launch gets, and what is masked\n"
    "  slop unmask [--revoke] FILE...      Let agents read a file that looks like a secret\n"
    "  slop trust [--revoke]               Show what slop.yaml grants, and accept it\n"
    "  slop paths                          Show where slop keeps things\n"
    "  slop broker status | stop\n"
    "\n"
    "Options come before the agent's name; everything after it is the agent's.\n"
    "      --account NAME        The Account (else $NIX_SLOP_DEV_ACCOUNT, else a default)\n"
    "      --as AGENT            Give a command that agent's hosts, state and credential\n"
    "  -a, --allow HOST          One more host: name, *.name, address or range, with :PORT; or @set\n"
    "      --ro PATH, --rw PATH  One more mount, read-only or writable\n"
    "      --net MODE            blocked, whitelist, ask or unrestricted\n"
    "      --forward [IN:]PORT   Reach a port of your loopback from inside\n"
    "      --publish [OUT:]PORT  Reach a port inside from your loopback\n"
    "  -e, --env NAME[=VALUE]    One more variable\n"
    "      --config FILE         Use this file in place of the project's slop.yaml\n"
    "      --no-project-config   Ignore the project's slop.yaml\n"
    "      --dry-run             Print the plan, without secrets, and run nothing\n"
    "  -q, --quiet               No banner\n"
    "      --debug               Say more\n"
    "      --json                Print a listing as a JSON array\n"
    "  -h, --help                Print this\n"
    "      --version             Print the version\n"
    "\n"
    "A launch exits with its command's status, or 128+N for a signal; with 125 if slop\n"
    "refuses or fails, 126 if the command cannot be run, and 127 if it is not found.\n";

void
print_help(void)
{
    fputs(help, stdout);
}
