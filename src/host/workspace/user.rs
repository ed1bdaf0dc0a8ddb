//! Running a system's commands as a user other than root.

use anyhow::Result;

use super::folder::Workspace;
use crate::host::script::quote;

/// The words that run the command after them as `user`, with the current folder as its home.
///
/// `su` and `runuser` would stay on as the command's parent, and reset the limit that marks a
/// process's family. `setpriv` becomes the command.
pub(crate) fn as_user(user: &str) -> String {
    let user = quote(user);
    format!(
        "setpriv --reuid={user} --regid=\"$(id -g {user})\" --init-groups \
         env HOME=\"$PWD\" USER={user} LOGNAME={user}"
    )
}

/// The command that makes `user` the owner of `paths`, which are shell words.
pub(crate) fn give_to_user(user: &str, paths: &str) -> String {
    format!("chown {} {paths}\n", quote(&format!("{user}:")))
}

/// An entry of the run's folder may be gone before `chmod` gets to it, because `renew` in lock.sh
/// writes `renewed.new` there and renames it, at any moment.
const LET_USERS_THROUGH: &str = r#"dir=${run%/*}
    [ -e "$run/dir.mode" ] || stat -L -c %a "$dir" >"$run/dir.mode"
    for entry in "$run"/*; do chmod go= "$entry" || [ ! -e "$entry" ]; done
    for folder in "$dir"/bin/*/ "$dir/bin" "$run"; do
        [ ! -d "$folder" ] || chmod 711 "$folder"
    done
    chmod go+x "$dir""#;

impl Workspace {
    /// Lets other users pass through the run's folders to a system's folder and to the programs.
    /// They cannot list those folders, and each process's own folder stays closed to them.
    pub async fn let_users_through(&self) -> Result<()> {
        let undo = r#"! read -r mode 2>/dev/null <"$run/dir.mode" || chmod "$mode" "${run%/*}""#;
        self.change(&self.next_change("users"), LET_USERS_THROUGH, undo, None).await
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use super::*;

    /// Runs the script on a folder that holds `renewed.new` and `secret`, with `before_chmod` run
    /// before each `chmod`. Returns whether the script succeeded, and the mode of `secret`.
    fn let_users_through(before_chmod: &str) -> (bool, u32) {
        let dir = tempfile::tempdir().unwrap();
        let run = dir.path().join("run");
        let script = format!(
            r#"mkdir "$run"; umask 022; touch "$run/renewed.new" "$run/secret"
            chmod() {{ {before_chmod}; command chmod "$@"; }}
            {LET_USERS_THROUGH}"#
        );
        let output = Command::new("sh").args(["-ec", &script]).env("run", &run).output().unwrap();
        let mode = run.join("secret").metadata().unwrap().permissions().mode();
        (output.status.success(), mode & 0o777)
    }

    #[test]
    fn an_entry_that_is_renamed_meanwhile_is_passed_over() {
        assert_eq!(let_users_through(r#"rm -f "$run/renewed.new""#), (true, 0o600));
    }

    #[test]
    fn an_entry_that_cannot_be_closed_to_others_is_an_error() {
        assert_eq!(let_users_through(r#"[ "$2" != "$run/secret" ] || return 1"#), (false, 0o644));
    }
}
