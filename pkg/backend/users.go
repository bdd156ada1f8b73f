package backend

// UserTraits is how a server treats users, groups and the policies attached to them.
type UserTraits struct {
	// HidesDisabled means that the routes which attach policies or list sessions take a disabled user or group
	// for a missing one, and that a disabled group is described without its policies.
	HidesDisabled bool
	// AttachesWithoutLock means that of two attachments made at once, one can undo the other.
	AttachesWithoutLock bool
	// HoldsNothingForFreeNames means that no policy or key can wait under a name that has no user or group.
	HoldsNothingForFreeNames bool
	// MayTakeSessionName means that a user may be added under a live session's access key, which then stops working.
	MayTakeSessionName bool
	// SetsSecretAlone means that a route replaces a secret without sending the status along, and ends the sessions.
	SetsSecretAlone bool
	// SecondFactor means that a user may enrol a one-time code, which AssumeRole then demands. Early releases lack it.
	SecondFactor bool
}

func (t *UserTraits) keepGuardsOf(other UserTraits) {
	t.HidesDisabled = t.HidesDisabled || other.HidesDisabled
	t.AttachesWithoutLock = t.AttachesWithoutLock || other.AttachesWithoutLock
	t.MayTakeSessionName = t.MayTakeSessionName || other.MayTakeSessionName
}
