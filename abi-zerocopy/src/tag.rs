//! The types of the records that go into a hook and come back.

use crate::numbered::numbered;

numbered! {
    /// The type of a record. The comments list its fields.
    Tag {
        /// In: the plugin's config.
        Config = 1,
        /// In: the node chosen, from Reserve on. Out: one candidate node, from PreFilter.
        NodeName = 2,
        /// In: key, value, the author's name. Out: key, value.
        Note = 3,
        /// Text, which a [`verdict`](crate::frame::verdict) refers to by number. Lines are separate reasons.
        Reason = 4,
        /// Level (`error`, `warn`, `info` or `debug`), text.
        Log = 5,
        /// Type (`Normal` or `Warning`), reason, text.
        Event = 6,
        /// Key, value.
        StoreSet = 7,
        /// Key.
        StoreRemove = 8,
        /// A waiting pod's UID.
        Allow = 9,
        /// A waiting pod's UID, text.
        Reject = 10,
        /// A queued pod's UID.
        Activate = 11,
        /// Key, value.
        Label = 12,
        /// Key, value.
        Annotation = 13,
        /// A node's name, from PostFilter.
        Nominate = 14,
        /// The UID of a pod to evict from the nominated node, from PostFilter.
        Evict = 15,
        /// Milliseconds, in decimal.
        RetryAfter = 16,
        /// Text. Read only after a trap.
        Panic = 17,
        /// Bytes, from Sign.
        Signature = 18,
        /// Encoded [`Mark`](crate::frame::Mark)s, from Sign.
        Marks = 19,
        /// In, for PreScore: for each node of the call, how many nodes it stands for, as a u32.
        GroupSizes = 20,
        /// In: a [`DeviceRequest`](crate::DeviceRequest).
        DeviceRequest = 21,
        /// A claim's name, a request's name, and devices by index, as a u32 each. In and out, for ChooseDevices.
        Devices = 22,
        /// A group's name, from FormGroup. In a member's cycle it comes in, with a second field that is not empty if the
        /// members together are owed room.
        Group = 23,
        /// A pod's UID, and on the way in its name. On the way out, a third field that is not empty lets the member go
        /// outside the domain. Out from FormGroup, and in for the group's first PreFilter.
        Member = 24,
        /// A [`DomainRecord`](crate::group::DomainRecord), from FormGroup.
        Domain = 25,
        /// [`VictimRecord`](crate::victim::VictimRecord)s. In and out, for ChooseVictims.
        Victims = 26,
        /// A share's name, from QueueShare.
        Share = 27,
        /// One word for the pod's condition in place of `Unschedulable`, from PreFilter.
        ConditionReason = 28,
        /// A [`QuorumRecord`](crate::victim::QuorumRecord), from ChooseVictims.
        Quorum = 29,
        /// No fields. From PreFilter: the pod may use the room that groups have saved.
        UseSavedRoom = 30,
        /// A [`PartRecord`](crate::group::PartRecord), from FormGroup.
        Part = 31,
        /// A [`DomainRecord`](crate::group::DomainRecord) that parts may go to, from FormGroup.
        PartDomain = 32,
        /// [`GroupTimes`](crate::group::GroupTimes), from FormGroup.
        GroupTimes = 33,
        /// A [`ResourceRecord`](crate::group::ResourceRecord). Out from FormGroup: what the group needs in all. In for the
        /// group's first PreFilter: how much of that is for members that do not exist yet.
        Resource = 34,
        /// A victim's position as a u32, and why it is evicted. From ChooseVictims.
        VictimReason = 35,
        /// The UID of a pod whose leaving may end the rejection, from PreFilter.
        Blocker = 36,
        /// A device class, and the most devices of it that the pod may get, as a u32. From PreFilter.
        DeviceLimit = 37,
        /// In: a [`HeldClaim`](crate::HeldClaim).
        HeldClaim = 38,
        /// A declared kind's API version and name. From Configure: the plugin will not read that kind.
        UnreadKind = 39,
        /// A declared event's name. From Configure: that event cannot help the pods that the plugin rejects.
        IgnoredEvent = 40,
        /// No fields. From Configure: the plugin must know of each binding at once.
        CountsPods = 41,
        /// In: a [`HeldClaim`](crate::HeldClaim) of another namespace than the pod's.
        OtherHeldClaim = 42,
        /// In, for Report: a [`SubjectRecord`](crate::report::SubjectRecord).
        Subject = 43,
        /// In, for Report: the name of a profile.
        SchedulerName = 44,
        /// In, for Report: a [`WaitingJobRecord`](crate::report::WaitingJobRecord).
        WaitingJob = 45,
        /// A [`StatusRecord`](crate::report::StatusRecord), from Report.
        ObjectStatus = 46,
        /// A [`GaugeRecord`](crate::report::GaugeRecord), from Report.
        Gauge = 47,
        /// No fields. From PreFilter: for this pod, the plugin will choose no victim of its priority or higher.
        ForgoGrant = 48,
    }
}
