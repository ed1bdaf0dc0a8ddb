# shellcheck shell=sh disable=SC2154
# Undoing the changes of a run. Each has a script in $run/undo, and may have a timer that runs it.

# Undoes change $1 now. Its script removes itself when it succeeds, and until then its timer stays.
undo() {
    [ ! -e "$run/undo/$1" ] || sh "$run/undo/$1" || [ ! -e "$run/undo/$1" ] || return 1
    stop "timer-$1" KILL
}

# Undoes every change, the last first, and removes the run's folder if all went well.
undo_all() {
    changes='' failed=''
    for change in "$run"/undo/*; do changes="${change##*/} $changes"; done
    for change in $changes; do
        [ "$change" = '*' ] || undo "$change" || failed="$failed $change"
    done
    [ -z "$failed" ] || { echo "could not undo:$failed" && return 1; }
    for folder in "$run"/*/; do stop "$(basename "$folder")" KILL || return 1; done
    rm -rf "$run"
}
