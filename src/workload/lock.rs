//! `lock`: each holder of a lock reads the value that it guards, and commits the next one.

use async_trait::async_trait;
use serde_json::json;

use super::{Generator, Lease, LeaseOp, Op, Process, Session};
use crate::history::event::{Event, Function};

/// With a `stall`, one holder in so many stalls between its read and its commit.
const HOLDERS_A_STALL: u32 = 8;

pub(super) struct Lock;

#[async_trait]
impl Generator for Lock {
    async fn turn(&self, process: &mut Process<'_>) {
        let key = format!("m{}", process.rng.usize(..process.session.profile.keys.get()));
        let stalls = process.rng.u32(..HOLDERS_A_STALL) == 0;
        take(process, &key, stalls).await;
    }

    /// On a lock of its own, since a holder that timed out may still have any other.
    async fn finish(&self, session: &Session) {
        take(&mut session.process(0), "last", false).await;
    }
}

async fn take(process: &mut Process<'_>, key: &str, stalls: bool) -> Option<()> {
    let lease = process.grant(key).await?;
    hold(process, key, &lease, stalls).await;
    process.revoke(key, &lease).await
}

async fn hold(process: &mut Process<'_>, key: &str, lease: &Lease, stalls: bool) -> Option<bool> {
    let (session, lock) = (process.session, format!("{key}-lock"));
    let token = process.claim(key, &lock, lease).await?;
    let seen = process.read(key).await?;
    if stalls {
        session.pause(session.profile.stall).await;
    }
    let (client, value) = (process.client(), session.value());
    let request = async {
        match session.profile.fencing {
            true => {
                client
                    .call::<bool>(Op::Lease(LeaseOp::WriteFenced {
                        lock: &lock,
                        lease,
                        token,
                        key,
                        value,
                    }))
                    .await
            }
            false => client.call::<()>(Op::Write { key, value }).await.map(|()| true),
        }
    };
    let describe = |written: &bool, event: &mut Event| {
        if !written {
            event.refuse("fenced off");
        }
    };
    process.perform(Function::Commit, key, json!([seen.value, value]), request, describe).await
}
