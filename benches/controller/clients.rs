//! The clients and their recording, against stores that do nothing.

use std::path::Path;
use std::process::Command;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::{KEELHAUL, Result, figure};

const CONNECTIONS: usize = 32;
const ROUNDS: usize = 3;
/// To etcd's client, an absent key and a write that was applied.
const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 13\r\n\r\n{\"header\":{}}";

const PROGRAM: &str = r#"
import json, sys
for line in sys.stdin:
    print(json.dumps({"id": json.loads(line)["id"], "type": "ok", "value": None}), flush=True)
"#;

/// Every request here comes in one piece, and none is sent before the last one's reply.
async fn answer(mut stream: TcpStream) -> std::io::Result<()> {
    let mut buffer = [0; 4096];
    stream.set_nodelay(true)?;
    while stream.read(&mut buffer).await? > 0 {
        stream.write_all(REPLY).await?;
    }
    Ok(())
}

/// On the first core, until the benchmark ends.
fn serve() -> Result<u16> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        let thread = std::fs::read_link("/proc/thread-self").expect("Linux has it");
        let pinned = Command::new("taskset")
            .args(["-p", "1"])
            .arg(thread.file_name().unwrap_or_default())
            .output();
        assert!(pinned.is_ok_and(|output| output.status.success()), "taskset failed");
        runtime.block_on(async {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream));
            }
        });
    });
    Ok(port)
}

fn said(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(String::from_utf8(output.stderr)?.into())
    }
}

/// Successful operations a second, on the cores of a mask.
fn drive(folder: &Path, cores: &str, system: &str, port: u16, clients: usize) -> Result<f64> {
    let workload =
        format!("rate = 100_000_000\nduration = '5s'\nclients = {}\nmix.cas = 0", clients - 1);
    std::fs::write(
        folder.join("s.toml"),
        format!("[system]\n{system}\n[overlay]\nuse = 'none'\n[workload]\n{workload}"),
    )?;
    let said = said(
        Command::new("taskset")
            .args([cores, KEELHAUL, "drive", "s.toml", &port.to_string(), "out"])
            .current_dir(folder),
    )?;
    std::fs::remove_dir_all(folder.join("out"))?;
    Ok(said
        .trim()
        .strip_suffix(" 0")
        .ok_or(format!("some operations did not succeed: {said}"))?
        .parse()?)
}

pub fn http(folder: &Path) -> Result<bool> {
    let (port, mut rounds) = (serve()?, Vec::new());
    for _ in 0..ROUNDS {
        let wrk = said(Command::new("taskset").args([
            "2",
            "wrk",
            "-t1",
            "-d5s",
            &format!("-c{CONNECTIONS}"),
            &format!("http://127.0.0.1:{port}/"),
        ]))?;
        let wrk: f64 = wrk
            .lines()
            .find_map(|line| line.strip_prefix("Requests/sec:"))
            .ok_or("wrk gave no rate")?
            .trim()
            .parse()?;
        rounds.push((drive(folder, "2", "name = 'etcd'", port, CONNECTIONS)?, wrk));
    }
    rounds.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
    let (ours, wrk) = rounds[ROUNDS / 2];
    let measured = format!("{ours:.0} a second, {:.0}% of wrk's {wrk:.0}", 100.0 * ours / wrk);
    Ok(figure(
        &format!("etcd's client with recording, {CONNECTIONS} connections, one core"),
        measured,
        "50%",
        2.0 * ours >= wrk,
    ))
}

pub fn program(folder: &Path) -> Result<bool> {
    let system = "name = 'idle'\napi_port = 1\ncommands.start = 'true'\nready.command = 'true'\nclient.program = ['python3', 'idle.py']";
    std::fs::write(folder.join("idle.toml"), system)?;
    std::fs::write(folder.join("idle.py"), PROGRAM)?;
    let rate = drive(folder, "3", "use = 'idle.toml'", 1, 4)?;
    Ok(figure(
        "A Python program as the client, 4 processes",
        format!("{rate:.0} a second"),
        "5,000",
        rate >= 5000.0,
    ))
}
