//! Who drives the scheduler, and what that changes.

use crate::clock::Millis;

/// Who drives the scheduler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    /// Every pending pod is ours, and time passes only for Permit and backoff.
    Simulate {
        explain: bool,
    },
    /// No pod is ours, and the default plugins are kube-scheduler's job.
    Extender,
    /// Every pending pod is judged when another scheduler binds it, and none is placed.
    Shadow,
}

/// Which pending pods the profiles serve.
#[derive(Clone, Copy)]
pub(crate) enum Served {
    /// The pods that name a profile.
    Named,
    /// A pod that names no profile gets the first.
    All,
    None,
}

/// When an unschedulable pod is retried although nothing has happened.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TimedRetries {
    Always,
    WhenAPluginAsks,
    /// A simulation would never end.
    Never,
}

/// All that differs between the modes. No other code asks which mode it is in.
#[derive(Clone, Copy)]
pub(crate) struct Behaviour {
    pub served: Served,
    /// Whether the served pods are queued, and so placed.
    pub places_pods: bool,
    pub runs_default_plugins: bool,
    /// Whether other schedulers may be placing pods on the same nodes at the same time.
    pub gives_way: bool,
    /// Whether `Rebalancing` may move running pods.
    pub moves_pods: bool,
    /// Whether plugins set the status of objects, and export gauges.
    pub reports: bool,
    /// Whether each attempt reports every node's verdict and scores.
    pub explains: bool,
    /// Off in a simulation, where each write takes effect at once.
    pub waits_in_pre_bind: bool,
    /// Whether a pod that waits to be bound gets a `nominatedNodeName`.
    pub announces_waits: bool,
    /// Off in virtual time, where the plugin's pause would never end.
    pub pauses_plugins_for_quick_faults: bool,
    /// Off in a simulation, where the order of the pods decides the answer.
    pub defers_followers_of_a_hang: bool,
    /// Whether a pod may leave its backoff when no other is active (KEP-5142).
    pub attempts_early: bool,
    /// Whether a pod that Filter has rejected backs off at all.
    pub backs_off_after_filter: bool,
    /// Off in a plain simulation, where each pod's last message is its answer.
    pub retries_one_of_equal_pods: bool,
    pub timed_retries: TimedRetries,
    /// Whether a pause may depend on how long an attempt took. Off in a simulation, whose answer must not.
    pub paces_by_cost: bool,
    /// The least time from a pod's failure to a plugin's activating it.
    pub activation_pause: Millis,
    /// Whether a message in which only numbers have changed may stay as it is, to spare the API server.
    pub limits_message_rewrites: bool,
    /// Whether a pod waits while another thread evaluates its costly device selectors. Off where no pod can wait.
    pub judges_devices_ahead: bool,
}

/// Keeps two plugins that activate each other's pods from taking all the time.
pub(crate) const MIN_RETRY: Millis = 50;

impl Behaviour {
    const LIVE: Self = Self {
        served: Served::Named,
        places_pods: true,
        runs_default_plugins: true,
        gives_way: true,
        moves_pods: true,
        reports: true,
        explains: false,
        waits_in_pre_bind: true,
        announces_waits: true,
        pauses_plugins_for_quick_faults: true,
        defers_followers_of_a_hang: true,
        attempts_early: true,
        backs_off_after_filter: true,
        retries_one_of_equal_pods: true,
        timed_retries: TimedRetries::Always,
        paces_by_cost: true,
        activation_pause: MIN_RETRY,
        limits_message_rewrites: true,
        judges_devices_ahead: true,
    };

    pub fn of(mode: Mode) -> Self {
        match mode {
            Mode::Run => Self::LIVE,
            Mode::Extender => Self {
                served: Served::None,
                runs_default_plugins: false,
                gives_way: false,
                moves_pods: false,
                reports: false,
                ..Self::LIVE
            },
            Mode::Shadow => Self {
                served: Served::All,
                places_pods: false,
                gives_way: false,
                moves_pods: false,
                reports: false,
                judges_devices_ahead: false,
                ..Self::LIVE
            },
            Mode::Simulate { explain } => Self {
                served: Served::All,
                gives_way: false,
                moves_pods: false,
                reports: false,
                explains: explain,
                waits_in_pre_bind: false,
                announces_waits: false,
                pauses_plugins_for_quick_faults: false,
                defers_followers_of_a_hang: false,
                attempts_early: false,
                retries_one_of_equal_pods: false,
                timed_retries: TimedRetries::Never,
                paces_by_cost: false,
                activation_pause: 0,
                limits_message_rewrites: false,
                judges_devices_ahead: false,
                ..Self::LIVE
            },
        }
    }

    /// For a simulation in which pods come and go, as on a cluster with little to do.
    pub fn replaying(self) -> Self {
        Self {
            backs_off_after_filter: false,
            retries_one_of_equal_pods: true,
            timed_retries: TimedRetries::WhenAPluginAsks,
            ..self
        }
    }
}
