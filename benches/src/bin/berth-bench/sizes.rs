use berth_benches::Form;

/// The size at which churn and the targets are measured.
pub const NODES: usize = 5000;
/// Node updates per cycle.
pub const RATES: [usize; 4] = [0, 1, 10, 100];
/// What a cluster is held as, beside the snapshot.
pub const COPIED_FORMS: [Form; 3] = [Form::Rkyv, Form::Protobuf, Form::Json];
