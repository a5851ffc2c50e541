//! The one table of operators' workloads. To add a kind, add a row.
//!
//! Fields are JSON pointers. In a pattern, `{name}` is the object's name, `{role}` the role's, `{group}` counts the role's
//! groups, and `{index}` the pods of a group.

use berth_objects::kinds;

pub struct Operator {
    pub group: &'static str,
    pub kind: &'static str,
    /// Where the roles' fields begin.
    pub root: &'static str,
    /// The label by which a pod names the object, if its owner does not.
    pub name_label: Option<&'static str>,
    pub roles: &'static [Role],
    /// A copy for `--fit` is one group of each role, and not the whole object.
    pub scales_by_group: bool,
    pub exclusive_topology: Option<ExclusiveTopology>,
    /// Fields of the root or of a role that bear on placement, and that a simulation does not follow.
    pub left_out: &'static [&'static str],
}

/// With the annotation, each group has a domain to itself. Its value is the topology key.
pub struct ExclusiveTopology {
    pub annotation: &'static str,
    /// The pods of a group have this label in common.
    pub group_label: &'static str,
}

/// Pods that have one template.
pub struct Role {
    pub at: Place,
    pub template: Template,
    pub groups: Count,
    /// Of each group.
    pub size: Count,
    /// The indexes below this belong to another role.
    pub first_index: u32,
    pub pod_name: &'static str,
    /// The pods' controller, if that is not the object itself.
    pub owner: Option<Owner>,
    /// Those whose pattern has no number tell the role's pods from the others.
    pub labels: &'static [(&'static str, &'static str)],
    /// An annotation that states the size of a group.
    pub size_annotation: Option<&'static str>,
}

/// The role's other fields are relative to this.
pub enum Place {
    One {
        at: &'static str,
        name: &'static str,
    },
    /// Each value of a map is a role, named by its key.
    Map(&'static str),
    List {
        at: &'static str,
        name_at: &'static str,
    },
}

pub enum Template {
    /// The first of these that is there.
    At(&'static [&'static str]),
    /// Spark's own fields say what the pod asks for.
    OfSpark,
}

pub struct Count {
    pub at: Option<&'static str>,
    pub default: u32,
    pub at_least: &'static [&'static str],
    pub at_most: Option<&'static str>,
}

pub struct Owner {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub name: &'static str,
}

const ONE: Count = Count { at: None, default: 1, at_least: &[], at_most: None };

const fn count_at(at: &'static str) -> Count {
    Count { at: Some(at), ..ONE }
}

const ROLE: Role = Role {
    at: Place::One { at: "", name: "" },
    template: Template::At(&["/template"]),
    groups: ONE,
    size: ONE,
    first_index: 0,
    pod_name: "{name}-{role}-{index}",
    owner: None,
    labels: &[],
    size_annotation: None,
};
const OPERATOR: Operator = Operator {
    group: "",
    kind: "",
    root: "/spec",
    name_label: None,
    roles: &[],
    scales_by_group: false,
    exclusive_topology: None,
    left_out: &[],
};

const KUBEFLOW: Operator =
    Operator { group: "kubeflow.org", name_label: Some("training.kubeflow.org/job-name"), ..OPERATOR };

const fn kubeflow_roles(at: &'static str) -> Role {
    Role {
        at: Place::Map(at),
        size: count_at("/replicas"),
        labels: &[
            ("training.kubeflow.org/job-name", "{name}"),
            ("training.kubeflow.org/replica-type", "{role}"),
            ("training.kubeflow.org/replica-index", "{index}"),
        ],
        ..ROLE
    }
}

const MPI: Role = Role {
    labels: &[
        ("training.kubeflow.org/job-name", "{name}"),
        ("training.kubeflow.org/job-role", "{role}"),
        ("training.kubeflow.org/replica-index", "{index}"),
    ],
    ..ROLE
};

const LEADER_OR_WORKER: Role = Role {
    groups: count_at("/replicas"),
    size_annotation: Some("leaderworkerset.sigs.k8s.io/size"),
    size: count_at("/leaderWorkerTemplate/size"),
    labels: &[
        ("leaderworkerset.sigs.k8s.io/name", "{name}"),
        ("leaderworkerset.sigs.k8s.io/group-index", "{group}"),
        ("leaderworkerset.sigs.k8s.io/group-key", "{name}-{group}"),
        ("leaderworkerset.sigs.k8s.io/worker-index", "{index}"),
    ],
    ..ROLE
};

const RAY: Operator = Operator {
    group: "ray.io",
    left_out: &["/enableInTreeAutoscaling"],
    roles: &[
        Role {
            at: Place::One { at: "/headGroupSpec", name: "head" },
            pod_name: "{name}-head",
            labels: &[("ray.io/cluster", "{name}"), ("ray.io/node-type", "head"), ("ray.io/group", "headgroup")],
            ..ROLE
        },
        Role {
            at: Place::List { at: "/workerGroupSpecs", name_at: "/groupName" },
            groups: Count {
                at: Some("/replicas"),
                default: 0,
                at_least: &["/minReplicas"],
                at_most: Some("/maxReplicas"),
            },
            size: count_at("/numOfHosts"),
            pod_name: "{name}-{role}-worker-{group}-{index}",
            labels: &[("ray.io/cluster", "{name}"), ("ray.io/node-type", "worker"), ("ray.io/group", "{role}")],
            ..ROLE
        },
    ],
    ..OPERATOR
};

const SPARK: Role = Role {
    template: Template::OfSpark,
    labels: &[("sparkoperator.k8s.io/app-name", "{name}"), ("spark-role", "{role}")],
    ..ROLE
};

pub const OPERATORS: &[Operator] = &[
    Operator { kind: "PyTorchJob", roles: &[kubeflow_roles("/pytorchReplicaSpecs")], ..KUBEFLOW },
    Operator { kind: "TFJob", roles: &[kubeflow_roles("/tfReplicaSpecs")], ..KUBEFLOW },
    Operator { kind: "XGBoostJob", roles: &[kubeflow_roles("/xgbReplicaSpecs")], ..KUBEFLOW },
    Operator { kind: "PaddleJob", roles: &[kubeflow_roles("/paddleReplicaSpecs")], ..KUBEFLOW },
    Operator { kind: "JAXJob", roles: &[kubeflow_roles("/jaxReplicaSpecs")], ..KUBEFLOW },
    Operator {
        kind: "MPIJob",
        roles: &[
            Role {
                at: Place::One { at: "/mpiReplicaSpecs/Launcher", name: "launcher" },
                pod_name: "{name}-launcher",
                ..MPI
            },
            Role {
                at: Place::One { at: "/mpiReplicaSpecs/Worker", name: "worker" },
                size: Count { default: 0, ..count_at("/replicas") },
                ..MPI
            },
        ],
        ..KUBEFLOW
    },
    Operator {
        group: "jobset.x-k8s.io",
        kind: "JobSet",
        name_label: Some("jobset.sigs.k8s.io/jobset-name"),
        exclusive_topology: Some(ExclusiveTopology {
            annotation: "alpha.jobset.sigs.k8s.io/exclusive-topology",
            group_label: "jobset.sigs.k8s.io/job-key",
        }),
        left_out: &["/dependsOn", "/volumeClaimPolicies"],
        roles: &[Role {
            at: Place::List { at: "/replicatedJobs", name_at: "/name" },
            template: Template::At(&["/template/spec/template"]),
            groups: count_at("/replicas"),
            size: Count { at_most: Some("/template/spec/completions"), ..count_at("/template/spec/parallelism") },
            pod_name: "{name}-{role}-{group}-{index}",
            owner: Some(Owner { api_version: "batch/v1", kind: "Job", name: "{name}-{role}-{group}" }),
            labels: &[
                ("jobset.sigs.k8s.io/jobset-name", "{name}"),
                ("jobset.sigs.k8s.io/replicatedjob-name", "{role}"),
                ("jobset.sigs.k8s.io/job-index", "{group}"),
                ("jobset.sigs.k8s.io/job-key", "{name}-{role}-{group}"),
                ("batch.kubernetes.io/job-name", "{name}-{role}-{group}"),
                ("batch.kubernetes.io/job-completion-index", "{index}"),
            ],
            ..ROLE
        }],
        ..OPERATOR
    },
    Operator {
        group: "leaderworkerset.x-k8s.io",
        kind: "LeaderWorkerSet",
        name_label: Some("leaderworkerset.sigs.k8s.io/name"),
        exclusive_topology: Some(ExclusiveTopology {
            annotation: "leaderworkerset.sigs.k8s.io/exclusive-topology",
            group_label: "leaderworkerset.sigs.k8s.io/group-key",
        }),
        left_out: &["/leaderWorkerTemplate/volumeClaimTemplates", "/leaderWorkerTemplate/subGroupPolicy"],
        roles: &[
            Role {
                template: Template::At(&[
                    "/leaderWorkerTemplate/leaderTemplate",
                    "/leaderWorkerTemplate/workerTemplate",
                ]),
                size: ONE,
                pod_name: "{name}-{group}",
                owner: Some(Owner { api_version: "apps/v1", kind: "StatefulSet", name: "{name}" }),
                ..LEADER_OR_WORKER
            },
            Role {
                template: Template::At(&["/leaderWorkerTemplate/workerTemplate"]),
                first_index: 1,
                pod_name: "{name}-{group}-{index}",
                owner: Some(Owner { api_version: "apps/v1", kind: "StatefulSet", name: "{name}-{group}" }),
                ..LEADER_OR_WORKER
            },
        ],
        scales_by_group: true,
        ..OPERATOR
    },
    Operator { kind: "RayCluster", ..RAY },
    Operator { kind: "RayJob", root: "/spec/rayClusterSpec", ..RAY },
    Operator { kind: "RayService", root: "/spec/rayClusterConfig", ..RAY },
    Operator {
        group: "sparkoperator.k8s.io",
        kind: "SparkApplication",
        name_label: Some("sparkoperator.k8s.io/app-name"),
        left_out: &[
            "/sparkConf/spark.kubernetes.driver.podTemplateFile",
            "/sparkConf/spark.kubernetes.executor.podTemplateFile",
        ],
        roles: &[
            Role { at: Place::One { at: "", name: "driver" }, pod_name: "{name}-driver", ..SPARK },
            Role {
                at: Place::One { at: "", name: "executor" },
                size: Count {
                    at_least: &[
                        "/dynamicAllocation/initialExecutors",
                        "/dynamicAllocation/minExecutors",
                        "/sparkConf/spark.executor.instances",
                        "/sparkConf/spark.dynamicAllocation.initialExecutors",
                        "/sparkConf/spark.dynamicAllocation.minExecutors",
                    ],
                    ..count_at("/executor/instances")
                },
                pod_name: "{name}-exec-{index}",
                ..SPARK
            },
        ],
        ..OPERATOR
    },
    Operator {
        group: "argoproj.io",
        kind: "Rollout",
        roles: &[Role {
            groups: count_at("/replicas"),
            pod_name: "{name}-{group}",
            owner: Some(Owner { api_version: "apps/v1", kind: "ReplicaSet", name: "{name}-rollout" }),
            ..ROLE
        }],
        scales_by_group: true,
        ..OPERATOR
    },
];

/// An object makes no pods while one of these is true. A role makes none while its own `/suspend` is.
pub const SUSPENSIONS: [&str; 2] = ["/spec/suspend", "/spec/runPolicy/suspend"];
/// An object with this field runs on another's pods.
pub const BORROWS_PODS: &str = "/spec/clusterSelector";

impl Operator {
    /// Any version will do, since these fields are the same in each.
    pub fn named(api_version: &str, kind: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.kind == kind && operator.group == kinds::group(api_version))
    }
}
