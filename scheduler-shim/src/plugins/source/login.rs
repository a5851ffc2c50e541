//! What `docker login` leaves behind for a registry. `Login` has no `Debug`, to keep secrets out of the log.

pub enum Login {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth2 refresh token, which the registry's token service trades for an access token.
    IdentityToken(String),
    /// An access token, which goes to the registry as it is.
    RegistryToken(String),
}
