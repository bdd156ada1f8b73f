package access

import (
	"fmt"

	"github.com/rcadm/rcadm/pkg/backend"
)

// Early MinIO lets a narrowed key or session make a key that is not narrowed, unless its policy denies that.
// RustFS lets one do so if its policy allows it to make keys at all.

// MayWiden reports whether the set is that of a narrowed key or session which may make a key without a policy.
func (e *Engine) MayWiden(set Set) bool {
	return set.credential.Policy != nil && set.server.Keys.NarrowedCallerMayWiden &&
		e.Decide(set, Request{Action: backend.CreateKey, Self: true}).Possible()
}

// Widenings returns what the narrowed keys of users gain by making such a key.
func (e *Engine) Widenings(snapshot *Snapshot) []Change {
	narrowed, whole := map[Identity]Set{}, map[Identity]Set{}
	for id, key := range snapshot.State.ServiceAccounts {
		subject := snapshot.keySubject(id, key)
		_, hasUser := snapshot.State.Users[key.ParentUser]
		if set := snapshot.SetOf(subject); hasUser && e.MayWiden(set) {
			narrowed[subject.Identity()] = set
			whole[subject.Identity()] = snapshot.SetOf(snapshot.userSubject(key.ParentUser))
		}
	}
	return gainsBeyondOwnAccount(e.CompareAll(narrowed, whole))
}

// WideningNotes says if a key or session that has a policy of its own may make a key that has none.
func (s *Snapshot) WideningNotes(subject Subject) []string {
	if subject.Policy == nil || !s.Server.Keys.NarrowedCallerMayWiden || !s.mayCall(subject, backend.CreateKey) {
		return nil
	}
	const note = "On %s it may make a key with all of its user's rights, unless its own policy denies %s."
	return []string{fmt.Sprintf(note, s.Server.Title(), backend.CreateKey)}
}

// noteOnWidening is WideningNotes for a request that only the subject's own policy refuses.
func (s *Snapshot) noteOnWidening(subject Subject, question request) []string {
	unnarrowed := subject
	unnarrowed.Policy = nil
	if subject.Policy == nil || !s.decide(unnarrowed, question).Possible() {
		return nil
	}
	return s.WideningNotes(subject)
}
