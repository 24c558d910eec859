//! HTTPS, from a certificate and a key in PEM.

use std::path::Path;
use std::sync::Arc;

use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use markhive::{Error, IoContext, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub fn acceptor(cert: &Path, key: &Path) -> Result<RustlsAcceptor> {
    let lacks = |path: &Path, what: &str| {
        Error::invalid(format!("this file holds no {what} in PEM"))
            .fix("give --cert the certificate and its chain, and --key the key, without a passphrase")
            .in_file(path.display())
    };
    let chain: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(&std::fs::read(cert).for_path(cert)?).map(Result::ok).collect();
    let chain = chain.filter(|chain| !chain.is_empty()).ok_or_else(|| lacks(cert, "certificate"))?;
    let secret = PrivateKeyDer::from_pem_slice(&std::fs::read(key).for_path(key)?);
    let secret = secret.map_err(|_| lacks(key, "private key"))?;
    #[allow(deprecated, reason = "the other provider needs more tools to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|error| {
            Error::invalid(format!("this key cannot serve with `{}`: {error}", cert.display()))
                .fix("give the key that the certificate was made for")
                .in_file(key.display())
        })?;
    Ok(RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(config))))
}
