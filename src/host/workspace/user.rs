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

impl Workspace {
    /// Lets other users pass through the run's folders to a system's folder and to the programs.
    /// They cannot list those folders, and each process's own folder stays closed to them.
    pub async fn let_users_through(&self) -> Result<()> {
        let apply = r#"dir=${run%/*}
            [ -e "$run/dir.mode" ] || stat -L -c %a "$dir" >"$run/dir.mode"
            # An entry may be gone by its turn, as when the lock's renewal renames its new file.
            for entry in "$run"/*; do chmod go= "$entry" || [ ! -e "$entry" ]; done
            for folder in "$dir"/bin/*/ "$dir/bin" "$run"; do
                [ ! -d "$folder" ] || chmod 711 "$folder"
            done
            chmod go+x "$dir""#;
        let undo = r#"! read -r mode 2>/dev/null <"$run/dir.mode" || chmod "$mode" "${run%/*}""#;
        self.change(&self.next_change("users"), apply, undo, None).await
    }
}
