//! Refuses the keys of a system's file that its driver would ignore.

use crate::systems::drivers::driver::Driver;
use crate::systems::file::{FileError, SystemFile, require};

pub(crate) fn validate_keys(file: &SystemFile, driver: &dyn Driver) -> Result<(), FileError> {
    let client = file.client.get_ref();
    let name = driver.name();
    if let Some(sql) = &client.sql {
        let why = "[client.sql] needs driver = \"postgres\" or driver = \"mysql\"";
        require(["postgres", "mysql"].contains(&name), sql, why)?;
    }
    if let Some(redis) = &client.redis {
        require(name == "redis", redis, "[client.redis] needs driver = \"redis\"")?;
    }
    let errors = || client.failed_errors.iter().chain(&client.mismatch_errors);
    if !driver.is_wire() {
        let probes = file.ready.iter().chain(&file.role);
        let queries = probes.flat_map(|probe| &probe.get_ref().query);
        let Some(key) = client.connection_templates().chain(errors()).chain(queries).next() else {
            return Ok(());
        };
        let why = format!(
            "the driver `{name}` has no use for this; name the `driver` of a wire protocol, such \
             as \"postgres\", or remove it"
        );
        return Err(FileError::invalid(key, &why));
    }

    let why = format!("the driver `{name}` has its own client; remove either this or `driver`");
    if let Some(program) = &client.program {
        return Err(FileError::invalid(program, &why));
    }
    if let Some(operation) = client.first_declared() {
        return Err(FileError::invalid(operation, &why));
    }
    let why =
        format!("`failed` and `headers` are for HTTP; the driver `{name}` takes `failed_errors`");
    require(client.failed.is_empty() && client.headers.is_empty(), &file.client, &why)?;
    for error in errors() {
        let text = error.get_ref();
        let is_sqlstate = |code: &str| {
            code.len() <= 5 && code.bytes().all(|c| c.is_ascii_digit() || c.is_ascii_uppercase())
        };
        let code = text.split([' ', ':']).next().unwrap_or_default();
        let (could_match, why) = match name {
            "postgres" => (is_sqlstate(code), "begin with the error's SQLSTATE, such as \"40001\""),
            "mysql" => {
                (code.parse::<u16>().is_ok(), "begin with the error's number, such as \"1205\"")
            }
            _ => (true, "give the error's code, or its first words"),
        };
        require(could_match && !code.is_empty(), error, why)?;
    }
    for (statement, _) in client.sql.iter().flat_map(|sql| sql.get_ref().templates()) {
        let why = "this statement is empty; write it, or remove its key";
        require(!statement.get_ref().trim().is_empty(), statement, why)?;
    }
    for (command, _) in client.redis.iter().flat_map(|redis| redis.get_ref().templates()) {
        let has_words = shlex::split(command.get_ref()).is_some_and(|words| !words.is_empty());
        require(has_words, command, "give one command, and close each of its quotes")?;
    }
    Ok(())
}
