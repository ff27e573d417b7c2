# Completion for slop. `slop complete` knows the grammar.

function __slop_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer (command slop complete -- $words[2..-1] "$typed" </dev/null 2>/dev/null)
    switch "$answer[1]"
        case files
            # What fish offers to a command that it does not know.
            complete -C "__slop_unknown $typed"
        case programs
            __fish_complete_command
        case words
            string join \n -- $answer[2..-1]
    end
end

complete -c slop -f -a '(__slop_complete)'
