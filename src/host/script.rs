//! Building shell scripts from text that must stay text.

/// Makes one shell word of any text.
pub(crate) fn quote(text: &str) -> String {
    // Only a NUL cannot be quoted, and no argument can hold one.
    shlex::try_quote(&text.replace('\0', "")).map(String::from).unwrap_or_default()
}

/// A line of shell that writes a file which only root can read.
pub(crate) fn write_script(path: &str, content: &str) -> String {
    format!("(umask 077 && printf %s {} >{})\n", quote(content), quote(path))
}
