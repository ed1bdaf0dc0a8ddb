//! Reaching hosts, the ways that people do.

use super::*;

#[test]
fn aliases_a_jump_host_and_an_agent_work_as_they_do_for_ssh() {
    let (_lock, workdir) = (together(), WorkDir::new());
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
    in_lab(&workdir, script).exits(0).says("give --accept-new-host-keys").says("unknown keys: 255");
    let hosts = workdir.json("b/summary.json")["hosts"].take();
    assert!(list(&hosts).iter().all(|host| host["tunnel"] == true) && hosts[0]["name"] == "a");
    assert_eq!(workdir.read("known").lines().count(), 3);
}

#[test]
fn every_kind_of_key_works_and_a_changed_host_key_never_does() {
    let (_lock, workdir) = (together(), WorkDir::new());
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
    let output = in_lab(&workdir, script).exits(0).says("needs its passphrase").says("locked: 255");
    output
        .says("the host key of fd77::1 has changed")
        .says("changed: 255")
        .says("partitioned on port 2380");
}

#[test]
fn a_certificate_works_beside_its_key_by_name_and_from_the_agent() {
    let (_lock, workdir) = (together(), WorkDir::new());
    let script = r#"
        ssh-keygen -q -t ed25519 -N '' -f authority; echo "cert-authority $(cat authority.pub)" >>$lab/client.key.pub
        printf 'User root\nIdentitiesOnly yes\nUserKnownHostsFile %s/known_hosts\n' $lab >config
        eval "$(ssh-agent -a $PWD/agent)"
        check() { keelhaul doctor --nodes 10.77.0.1,10.77.0.2 --ssh-config "$@"; }
        for kind in ed25519 ecdsa rsa; do
            ssh-keygen -q -t $kind -N '' -f $kind; ssh-keygen -q -s authority -I test -n root $kind.pub
            echo "$kind beside its key"; check config --key $kind
            ssh-add -q $kind
            echo "$kind in both places"; check config --key $kind
            mv $kind private; grep -v IdentitiesOnly config >any
            check any || echo "$kind in the agent alone: $?"
            ssh-add -qD; mv $kind-cert.pub elsewhere
            echo "$kind by name"; { cat config; echo "CertificateFile $PWD/elsewhere"; } >named; check named --key private
        done
        check config --key private || echo "with none: $?""#;
    let output = in_lab(&workdir, script).exits(0).says("with none: 255");
    let refused: Vec<_> =
        output.stdout.lines().filter(|line| line.contains("agent alone")).collect();
    assert_eq!(refused, ["rsa in the agent alone: 255"]);
    output.says("can sign only with SHA-1");
}

#[test]
fn a_jump_host_may_be_an_address_with_a_user_and_a_port() {
    let _lock = together();
    let script = r#"
        ip address add fd77::254/64 dev lab nodad
        on n3 ip address add fd77::3/64 dev eth0 nodad
        sed -n 's/^10.77.0.3/fd77::3/p' $lab/known_hosts | cat - $lab/known_hosts >known
        for jump in 10.77.0.3 root@10.77.0.3:22 '[fd77::3]' 'root@[fd77::3]:22' 10.77.0.2,10.77.0.3 10.77.0.3:7; do
            printf '%s\n' 'Host 10.77.0.1' "ProxyJump $jump" 'Host *' 'User root' \
                "IdentityFile $lab/client.key" "UserKnownHostsFile $PWD/known" >config
            keelhaul cleanup --nodes 10.77.0.1 --ssh-config $PWD/config >/dev/null || echo "failed through $jump"
        done"#;
    let output = in_lab(&WorkDir::new(), script).exits(0).says("port 7: Connection refused");
    assert_eq!(output.stdout, "failed through 10.77.0.3:7\n", "{}", output.stderr);
}

#[test]
fn tokens_in_the_name_of_a_key_mean_what_they_do_for_ssh() {
    let _lock = together();
    let script = r#"
        printf '%s\n' 'HostName 10.77.0.1' 'User root' "UserKnownHostsFile $lab/known_hosts" \
            'IdentityAgent none' 'IdentityFile ${KEYS}/%u-%l-%L-%i-%C-%h-%n-%k-%p-%r-%%h' >config
        reach() { keelhaul cleanup --nodes db --ssh-config config; }
        reach || echo "unset: $?"
        export KEYS=$PWD
        reach || echo "missing: $?"
        # ssh says where it looked for the key.
        key=$(ssh -v -oBatchMode=yes -F config db true 2>&1 | sed -n 's/^debug1: identity file \(.*%h\) type.*/\1/p')
        cp $lab/client.key "$key"
        reach"#;
    in_lab(&WorkDir::new(), script)
        .exits(0)
        .says("the variable KEYS is not set")
        .says("unset: 254")
        .says("-root-%h, which does not exist")
        .says("missing: 255")
        .says("db: nothing to clean");
}

#[test]
fn a_hosts_certificate_is_trusted_exactly_when_ssh_trusts_it() {
    let _lock = together();
    let script = r#"
        for key in authority other; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        for type in ed25519 ecdsa rsa; do ssh-keygen -q -t $type -N '' -f $type; done
        printf '%s\n' 'User root' "IdentityFile $lab/client.key" "UserKnownHostsFile $PWD/known" >config
        port=2200
        # serve KEY OPTIONS: starts another sshd, with a certificate that is made with the options.
        serve() {
            ssh-keygen -q -I test "${@:2}" $1.pub
            on n1 "$lab/bin/sshd -f $lab/sshd_config -h $PWD/$1 -c $PWD/$1-cert.pub -p $((++port)) -o PidFile=none"
            await on n1 "ss -Hltn | grep -q :$port"
        }
        try() {
            local ours=yes theirs=yes
            keelhaul cleanup --nodes 10.77.0.1:$port --ssh-config config >&2 || ours=no
            ssh -F config -oBatchMode=yes -oUpdateHostKeys=no -p $port 10.77.0.1 true 2>/dev/null || theirs=no
            echo "$1: $ours $theirs"
        }
        trust="@cert-authority 10.77.* $(cat authority.pub)"
        echo "$trust" >known
        for type in ecdsa rsa ed25519; do serve $type -s authority -h -n 10.77.0.1; try $type; done
        for key in authority ed25519; do
            printf '%s\n' "$trust" "@revoked * $(cat $key.pub)" >known; try "revoked $key"
        done
        echo "@cert-authority *,!10.77.0.1,![10.77.0.1]:* $(cat authority.pub)" >known; try excepted
        echo "$trust" >known
        serve ed25519 -s other -h -n 10.77.0.1; try stranger
        serve ed25519 -s authority -h -n 10.77.0.2; try misnamed
        serve ed25519 -s authority -h -n 10.77.0.1 -V -2d:-1d; try expired
        echo "10.77.0.1 $(cat ed25519.pub)" >>known; try 'expired but known'"#;
    let output = in_lab(&WorkDir::new(), script).exits(0);
    let expected = "ecdsa: yes yes\nrsa: yes yes\ned25519: yes yes\n\
        revoked authority: no no\nrevoked ed25519: no no\nexcepted: no no\n\
        stranger: no no\nmisnamed: no no\nexpired: no no\nexpired but known: yes yes\n";
    assert_eq!(output.stdout, expected, "{}", output.stderr);
    output.says("marked as revoked").says("not among its principals").says("it has expired");
}

#[test]
fn a_run_outlives_sshd_keeps_others_out_and_takes_any_path() {
    let (_lock, workdir) = (together(), WorkDir::new());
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
    let output = in_lab(&workdir, script)
        .exits(0)
        .says("n1 is in use by the run of etcd-follower-outage")
        .says("second: 255");
    output
        .says("\nlistens 127.0.0.1:2379\nlistens 198.18.77.1:2380\n")
        .says("\n1\na b's \"c\" $(touch d) keelhaul\n");
    assert!(workdir.read("b/keelhaul.log").contains("reconnecting"));
    assert_eq!(
        workdir.json("b/summary.json")["hosts"][0]["uploaded"],
        serde_json::json!(["etcd", "nebula"])
    );
    assert!(
        list(&workdir.json("again/summary.json")["hosts"])
            .iter()
            .all(|host| list(&host["uploaded"]).is_empty())
    );
}

#[test]
fn what_init_writes_is_a_plan_and_a_dry_run_touches_nothing() {
    let workdir = WorkDir::new();
    workdir.run("init").exits(0);
    workdir.run("init").exits(254).says("is left alone");
    let output = workdir
        .run("run scenario.toml --hosts hosts.toml --ssh-config none --user me --dry-run")
        .exits(0);
    output.says("n2: me@n2.example port 22").says("overlay-down on `follower` for 15 s");
    assert!(!workdir.path("results").exists());
}

/// Root gets a user of its own for this, in a private mount namespace.
#[test]
fn the_lab_works_without_root_or_says_what_is_missing() {
    let (_lock, workdir) = (together(), WorkDir::new());
    if !nix::unistd::geteuid().is_root() {
        return drop(judged(
            &workdir,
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
        guest run etcd-power-loss || echo "no loop device: $?"
        printf '%s\n' 'system.name = "etcd"' 'nemesis.steps = [{ fault = "starve", target = "n1", duration = "1s" }]' >share.toml
        guest run share.toml || echo "no cgroup: $?"
        guest doctor etcd-starved
        guest run etcd-follower-outage --set nemesis.use=follower-partition --set nemesis.steps.0.wait=0s --set nemesis.steps.cut.duration=2s $brief"#;
    in_lab(&workdir, script)
        .exits(0)
        .says("needs a range for guest in /etc/subuid")
        .says("no range: 255")
        .says("no loop devices that keelhaul may use: start a lab as root")
        .says("no loop device: 255")
        .says("no CPU cgroup that keelhaul may use: start a lab as root")
        .says("no cgroup: 255")
        .says("PASS");
}
