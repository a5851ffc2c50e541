//! kube-scheduler 1.34's default plugins, under its names, on nothing but the public SDK.
