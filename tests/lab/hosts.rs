//! Reaching hosts, the ways that people do.

use super::*;

#[test]
fn aliases_a_jump_host_and_an_agent_work_as_they_do_for_ssh() {
    let (_lock, desk) = (together(), Desk::new());
    let script = r#"
        mkdir .ssh; export HOME=$PWD KEELHAUL_CACHE=$programs/..
        printf 'Host jump\nHostName 10.77.0.3\nHost a b\nProxyJump jump\nHost a\nHostName 10.77.0.1\nHost b\nHostName 10.77.0.2
            Host c\nHostName 10.77.0.3\nProxyCommand ssh -F %s/.ssh/config -W %%h:%%p jump\nHost *\nUser root\nUserKnownHostsFile %s/known\n' $PWD $PWD >.ssh/config
        grep 10.77.0.3 $lab/known_hosts >known
        eval "$(ssh-agent -a $PWD/agent)"
        ssh-keygen -q -t ed25519 -N '' -f wrong; ssh-add -q wrong $lab/client.key
        # Only the jump host can reach the other two.
        for host in n1 n2; do on $host 'nft "add table inet wall { chain in { type filter hook input priority 0; ip saddr 10.77.0.254 ct state new drop; }; }"'; done
        keelhaul doctor --nodes a,b,c || echo "unknown keys: $?"
        keelhaul run etcd-follower-outage --nodes a,b,c --accept-new-host-keys --out b --set nemesis.use=none $brief"#;
    in_lab(&desk, script).exits(0).says("give --accept-new-host-keys").says("unknown keys: 255");
    let hosts = desk.json("b/summary.json")["hosts"].take();
    assert!(list(&hosts).iter().all(|host| host["tunnel"] == true) && hosts[0]["name"] == "a");
    assert_eq!(desk.read("known").lines().count(), 3);
}

#[test]
fn every_kind_of_key_works_and_a_changed_host_key_never_does() {
    let (_lock, desk) = (together(), Desk::new());
    let script = r#"
        ip address add fd77::254/64 dev lab nodad
        for n in 1 2; do on n$n ip address add fd77::$n/64 dev eth0 nodad; done
        printf 'UserKnownHostsFile %s/known\n' $PWD >config
        check() { keelhaul doctor --ssh-config config --nodes 'root@[fd77::1]:22,root@fd77::2' --accept-new-host-keys "$@"; }
        for kind in ed25519 ecdsa rsa; do
            ssh-keygen -q -t $kind -N 'open sesame' -f $kind; cat $kind.pub >>$lab/client.key.pub
            KEELHAUL_SSH_PASSPHRASE='open sesame' check --key $kind
        done
        check --key rsa || echo "locked: $?"
        echo "fd77::1 $(cat ed25519.pub)" >known
        check --key $lab/client.key || echo "changed: $?"
        : >known
        keelhaul run etcd-follower-outage --ssh-config config --nodes root@fd77::1,root@fd77::2 --accept-new-host-keys --key $lab/client.key \
            --set nemesis.use=follower-partition --set nemesis.steps.0.wait=1s --set nemesis.steps.cut.duration=2s --set overlay.use=none $brief"#;
    let ran = in_lab(&desk, script).exits(0).says("needs its passphrase").says("locked: 255");
    ran.says("the host key of fd77::1 has changed")
        .says("changed: 255")
        .says("partitioned on port 2380");
}

#[test]
fn a_certificate_works_beside_its_key_by_name_and_from_the_agent() {
    let (_lock, desk) = (together(), Desk::new());
    let script = r#"
        ssh-keygen -q -t ed25519 -N '' -f authority; echo "cert-authority $(cat authority.pub)" >>$lab/client.key.pub
        printf 'User root\nIdentitiesOnly yes\nUserKnownHostsFile %s/known_hosts\n' $lab >config
        eval "$(ssh-agent -a $PWD/agent)"
        check() { keelhaul doctor --nodes 10.77.0.1,10.77.0.2 --ssh-config "$@"; }
        for kind in ed25519 ecdsa rsa; do
            ssh-keygen -q -t $kind -N '' -f $kind; ssh-keygen -q -s authority -I test -n root $kind.pub
            echo "$kind beside its key"; check config --key $kind
            ssh-add -q $kind; mv $kind private
            echo "$kind in the agent"; grep -v IdentitiesOnly config >any; check any
            ssh-add -qD; mv $kind-cert.pub elsewhere
            echo "$kind by name"; { cat config; echo "CertificateFile $PWD/elsewhere"; } >named; check named --key private
        done
        check config --key private || echo "with none: $?""#;
    in_lab(&desk, script).exits(0).says("with none: 255");
}

#[test]
fn a_run_outlives_sshd_keeps_others_out_and_takes_any_path() {
    let (_lock, desk) = (together(), Desk::new());
    let script = r#"
        dir="/var/lib/a b's \"c\" \$(touch d) keelhaul"
        sed "s|^\[defaults\]|&\ndir = '''$dir'''\napi = '127.0.0.1'|" $KEELHAUL_HOSTS >hosts.toml
        export KEELHAUL_HOSTS=hosts.toml
        secret=simple value='x y $(touch /var/lib/e) "z"'
        keelhaul run etcd-follower-outage --out "b 'c'" --set system.config.pre-vote=true --set "system.config.host-whitelist=127.0.0.1,$value" \
            --set system.config.auth-token=$secret --set nemesis.steps.0.wait=1s --set nemesis.steps.outage.duration=8s $brief &
        await grep -q confirmed "b 'c'/faults.jsonl"
        keelhaul run etcd-follower-outage --out refused || echo "second: $?"
        if on n1 'cat /proc/[0-9]*/cmdline' | grep -aq $secret; then echo 'a secret is in the process list'; exit 1; fi
        on n1 'ss -Hltn' | grep -v ':22 ' | awk '{print "listens", $4}' | sort
        for host in n1 n2 n3; do on $host 'for p in /proc/[0-9]*; do if grep -qx sshd $p/comm; then ids="$ids ${p#/proc/}"; fi; done; kill -9 $ids' || true; done
        wait $!
        mv "b 'c'" b; grep -cF '$(touch /var/lib/e)' b/nodes/n1/server.log
        on n1 'ls -A /var/lib'
        keelhaul run etcd-follower-outage --out again --set nemesis.use=none $brief"#;
    let ran = in_lab(&desk, script)
        .exits(0)
        .says("n1 is in use by the run of etcd-follower-outage")
        .says("second: 255");
    ran.says("\nlistens 127.0.0.1:2379\nlistens 198.18.77.1:2380\n")
        .says("\n1\na b's \"c\" $(touch d) keelhaul\n");
    assert!(desk.read("b/keelhaul.log").contains("reconnecting"));
    assert_eq!(
        desk.json("b/summary.json")["hosts"][0]["uploaded"],
        serde_json::json!(["etcd", "nebula"])
    );
    assert!(
        list(&desk.json("again/summary.json")["hosts"])
            .iter()
            .all(|host| list(&host["uploaded"]).is_empty())
    );
}

#[test]
fn what_init_writes_is_a_plan_and_a_dry_run_touches_nothing() {
    let desk = Desk::new();
    desk.run("init").exits(0);
    desk.run("init").exits(254).says("is left alone");
    let ran = desk
        .run("run scenario.toml --hosts hosts.toml --ssh-config none --user me --dry-run")
        .exits(0);
    ran.says("n2: me@n2.example port 22").says("overlay-down on `follower` for 15 s");
    assert!(!desk.path("results").exists());
}

/// Root gets a user of its own for this, in a private mount namespace.
#[test]
fn the_lab_works_without_root_or_says_what_is_missing() {
    let (_lock, desk) = (together(), Desk::new());
    if !nix::unistd::geteuid().is_root() {
        return drop(judged(
            &desk,
            &format!("etcd-follower-outage --set nemesis.use=none {BRIEF}"),
            0,
        ));
    }
    let script = r#"
        mkdir -p own/bin; cp $binary own; cp -rL $programs/{etcd,nebula,nebula-cert} own/bin; cp -r $programs/../debian own; cp -P $programs/sshd own/bin
        chown -R 4242:4242 own; chmod 755 .
        mount -t tmpfs tmpfs /dev/net; mknod -m 666 /dev/net/tun c 10 200
        mkdir /run/etc; cp -a /etc/. /run/etc; mount --bind /run/etc /etc
        echo 'guest:x:4242:4242::/:/bin/sh' >>/etc/passwd; : >/etc/subuid
        cd own
        guest() { env -i PATH=/usr/bin:/bin KEELHAUL_CACHE=$PWD setpriv --reuid 4242 --regid 4242 --clear-groups ./keelhaul "$@"; }
        guest doctor || echo "no range: $?"
        echo guest:300000:65536 | tee /etc/subgid >/etc/subuid
        guest run etcd-follower-outage --set nemesis.use=follower-partition --set nemesis.steps.0.wait=0s --set nemesis.steps.cut.duration=2s $brief"#;
    in_lab(&desk, script)
        .exits(0)
        .says("needs a range for guest in /etc/subuid")
        .says("no range: 255")
        .says("PASS");
}
