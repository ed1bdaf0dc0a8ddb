//! `version = "…"`, against a mirror on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::*;

/// Serves the workdir's folder `mirror`. Returns its URL, and the paths that were asked for.
fn serve(workdir: &WorkDir) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, root, asked) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        workdir.path("mirror"),
        Arc::<Mutex<Vec<String>>>::default(),
    );
    let served = (format!("http://{}", listener.local_addr().unwrap()), asked.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&client)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty())
                .collect();
            let path = head[0].split(' ').nth(1).unwrap();
            asked.lock().unwrap().push(path.to_owned());
            let (status, body) =
                std::fs::read(root.join(&path[1..])).map_or((404, Vec::new()), |body| (200, body));
            write!(
                client,
                "HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            )
            .unwrap();
            client.write_all(&body).unwrap();
        }
    });
    served
}

/// Publishes a program as its makers would, in a cache that has only the lab's own programs.
fn publish(workdir: &WorkDir, script: &str) -> &'static str {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let prelude = "programs=${KEELHAUL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelhaul}/bin; mkdir -p cache/bin; ln -sf $programs/sshd $programs/nebula* cache/bin";
    assert!(
        Command::new("sh")
            .arg("-ec")
            .arg(format!("{prelude}\n{script}"))
            .env("arch", arch)
            .current_dir(workdir.path(""))
            .status()
            .unwrap()
            .success()
    );
    arch
}

fn run(workdir: &WorkDir, mirror: &str, words: &str) -> CommandOutput {
    let mut command =
        workdir.command(&format!("run s.toml {BRIEF} --set system.mirror={mirror} {words}"));
    command
        .env("KEELHAUL_CACHE", workdir.path("cache"))
        .env("no_proxy", "127.0.0.1")
        .output()
        .unwrap()
        .into()
}

#[test]
fn a_release_is_downloaded_verified_and_cached() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let (mirror, asked) = serve(&workdir);
    // A renamed copy of the system's file downloads the same program as the built-in one.
    copies::write_copy(&workdir, "etcd", "copy");
    workdir.write("s.toml", "system.use = 'copy.toml'\nnemesis.use = 'none'");
    // The version is one that no etcd on PATH can have.
    let arch = publish(
        &workdir,
        r#"mkdir -p mirror/etcd/v3.4.99 etcd-v3.4.99
        printf '#!/bin/sh\n[ "$1" != --version ] || exec echo 3.4.99\nexec %s "$@"\n' $programs/etcd >etcd-v3.4.99/etcd
        tar czf mirror/etcd/v3.4.99/etcd-v3.4.99-linux-$arch.tar.gz etcd-v3.4.99
        cd mirror/etcd/v3.4.99; sha256sum *.gz >sums; echo "0000  $(ls *.gz)" >SHA256SUMS"#,
    );
    let cached = workdir.path(&format!("cache/bin/etcd-3.4.99-linux-{arch}"));
    run(&workdir, &mirror, "--set system.version=3.4.98")
        .exits(254)
        .says("cannot download etcd 3.4.98")
        .says("404");
    run(&workdir, &mirror, "--set system.version=3.4.99")
        .exits(254)
        .says("says 0000. It was not kept");
    assert!(!cached.exists());

    workdir.write("mirror/etcd/v3.4.99/SHA256SUMS", workdir.read("mirror/etcd/v3.4.99/sums"));
    run(&workdir, &mirror, "--set system.version=3.4.99")
        .exits(0)
        .says("downloading etcd 3.4.99")
        .says("copy 3.4.99 stayed");
    asked.lock().unwrap().clear();
    run(&workdir, &mirror, "--set system.version=3.4.99").exits(0);
    assert!(cached.exists() && asked.lock().unwrap().is_empty());
}

#[test]
fn a_zip_with_a_build_for_another_machine_is_refused() {
    let workdir = WorkDir::new();
    let (mirror, _) = serve(&workdir);
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("consul", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(b"\x7fELF\x02\x02\x01\0\0\0\0\0\0\0\0\0\0\x02\0\x16").unwrap();
    workdir.write("mirror/consul/1.9.99/archive", zip.finish().unwrap().into_inner());
    publish(
        &workdir,
        "cd mirror/consul/1.9.99; mv archive consul_1.9.99_linux_$arch.zip; sha256sum *.zip >consul_1.9.99_SHA256SUMS",
    );
    workdir.write(
        "s.toml",
        format!("[system]\nname = 'consul'\nversion = '1.9.99'\nmirror = '{mirror}'"),
    );
    let mut command = workdir.command("run s.toml");
    CommandOutput::from(
        command
            .env("KEELHAUL_CACHE", workdir.path("cache"))
            .env("no_proxy", "127.0.0.1")
            .output()
            .unwrap(),
    )
    .exits(254)
    .says("is built for s390x");
}
