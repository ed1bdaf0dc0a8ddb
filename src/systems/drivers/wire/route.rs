//! The address at which a wire protocol's crate can connect to a node.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use tokio::net::TcpListener;
use tokio_socks::tcp::Socks5Stream;

use crate::systems::http::Api;

/// A tunnel's end that nothing has connected to is closed after this time.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);

/// The node's own address, or else the end of a tunnel to it, which takes one connection.
///
/// Not every crate can use a proxy or a given stream, but all can connect to loopback. The far port
/// is connected first, so that its refusal is a failure to connect.
pub(super) async fn address_for_one_connection(api: &Api) -> Result<SocketAddr> {
    let Some(proxy) = &api.tunnel else { return Ok(api.address) };
    let url = Url::parse(proxy)?;
    let proxy = *url.socket_addrs(|| None)?.first().context("the tunnel has no address")?;
    let password = url.password().unwrap_or_default();
    let mut server =
        Socks5Stream::connect_with_password(proxy, api.address, url.username(), password).await?;
    server.set_nodelay(true)?;

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        let (mut client, _) = tokio::time::timeout(ACCEPT_TIMEOUT, listener.accept()).await??;
        drop(listener);
        client.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    Ok(address)
}
