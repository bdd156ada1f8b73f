package backend

// ApplyTraits is what a run of many changes must know, to choose their order and routes.
type ApplyTraits struct {
	// EditsGroupsWithoutLock means that of two changes made to one group at once, one can undo the other.
	// Removing a user changes its groups too.
	EditsGroupsWithoutLock bool
	// FailsToClearBesideWrites means that taking away all of a holder's policies can fail while another holder is
	// given some, since the server removes an emptied folder that the other request is making again.
	FailsToClearBesideWrites bool
	// ForgetsExpiredKeys means that a key is gone as soon as it expires, so that nothing shows whether it had an
	// expiry or was removed.
	ForgetsExpiredKeys bool
}
