package access

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// On RustFS a bucket's Deny that names a user binds only the user's own access key, so a session escapes it.

// InASession is the case in which a user gets past a bucket's Deny that names it.
const InASession = "in a session"

// escapingUsers returns the users whom a bucket's Deny names, and who can get a session or key that it does not bind.
func (s *Snapshot) escapingUsers() []string {
	traits := &s.Server.BucketPolicies
	if !traits.DenyBindsSigned || traits.DenyFollowsUser {
		return nil
	}
	var naming []policy.Statement
	for _, bucket := range s.State.Buckets {
		if bucket.Policy == nil {
			continue
		}
		for _, statement := range bucket.Policy.Statements {
			if statement.Effect != policy.Allow && !statement.CoversPrincipal(s.Server, &policy.Principal{}) {
				naming = append(naming, statement)
			}
		}
	}
	if len(naming) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.State.Users)), func(user string) bool {
		names := func(statement policy.Statement) bool {
			return statement.CoversPrincipal(s.Server, &policy.Principal{AccessKey: user})
		}
		mayCall := func(action string) bool { return s.mayCall(s.userSubject(user), action) }
		return !slices.ContainsFunc(naming, names) || !mayCall("sts:AssumeRole") && !mayCall(backend.CreateKey)
	})
}

// mayCall is for a call that gives the subject's own user another credential.
func (s *Snapshot) mayCall(subject Subject, action string) bool {
	asked, err := Question{Action: action, Self: hasSelfService(s.Server, action)}.parse(s.Server, false)
	return err != nil || s.decide(subject, asked).Possible()
}

func (s *Snapshot) userSubject(user string) Subject {
	return Subject{Credential: s.State.Users[user].Credential()}
}

// sessionOf has no access key, so that only the statements about everybody cover it.
func sessionOf(user string) Subject {
	return Subject{Label: user, Credential: iam.Credential{Type: iam.TypeSession, User: user}}
}

// setsOfUsers returns the sets of those users that exist: of a session for those that escape, and otherwise their own.
func (s *Snapshot) setsOfUsers(users, escaping []string) map[Identity]Set {
	sets := map[Identity]Set{}
	for _, user := range users {
		if _, exists := s.State.Users[user]; !exists {
			continue
		}
		subject := s.userSubject(user)
		sets[subject.Identity()] = s.SetOf(subject)
		if _, escapes := slices.BinarySearch(escaping, user); escapes {
			sets[subject.Identity()] = s.SetOf(sessionOf(user))
		}
	}
	return sets
}

// Escapes returns what users can do in a session, and not with their own secret.
func (e *Engine) Escapes(snapshot *Snapshot) []Change {
	users := snapshot.escapingUsers()
	return gainsBeyondOwnAccount(e.CompareAll(snapshot.setsOfUsers(users, nil), snapshot.setsOfUsers(users, users)))
}

// NewEscapes returns what the users who get past a Deny in the second snapshot gain there, InASession.
func (e *Engine) NewEscapes(before, after *Snapshot) []Change {
	users := after.escapingUsers()
	if len(users) == 0 {
		return nil
	}
	old := before.setsOfUsers(users, before.escapingUsers())
	return gainsBeyondOwnAccount(e.CompareAll(old, after.setsOfUsers(users, users)))
}

// gainsBeyondOwnAccount leaves out losses, and the calls in which a user always differs from its keys and sessions.
func gainsBeyondOwnAccount(changes []Change) []Change {
	isOnOwnAccount := func(right Right) bool { return right.Verb == OwnAccount }
	var kept []Change
	for _, change := range changes {
		change.Gains = slices.DeleteFunc(slices.Clone(change.Gains), isOnOwnAccount)
		change.Losses = []Right{}
		if len(change.Gains) > 0 {
			change.Relation = Wider
		}
		if len(change.Gains) > 0 || change.Doubt != "" {
			kept = append(kept, change)
		}
	}
	return kept
}

// EscapeNotes names the users whose sessions may do more than is shown for them.
func (s *Snapshot) EscapeNotes() []string {
	const shown = 4
	users := s.escapingUsers()
	if len(users) == 0 {
		return nil
	}
	const note = "On %s a bucket's Deny that names a user does not bind its sessions, so those of %s may do more."
	return []string{fmt.Sprintf(note, s.Server.Title(), phrase.Some(users, shown))}
}

// noteOnEscape says if a user that is refused a request can make it in a session.
func (s *Snapshot) noteOnEscape(subject Subject, question request) []string {
	if subject.Type != iam.TypeUser || !slices.Contains(s.escapingUsers(), subject.User) ||
		!s.decide(sessionOf(subject.User), question).Possible() {
		return nil
	}
	const note = "On %s the Deny does not bind a session or a new key, which it can get itself."
	return []string{fmt.Sprintf(note, s.Server.Title())}
}

// escapingHolders returns the sessions that can do something where their users, among those listed, cannot.
func (s *Snapshot) escapingHolders(finder *finder, listed []Holder) []Holder {
	var holders []Holder
	for _, user := range s.escapingUsers() {
		found := finder.find(sessionOf(user))
		if !found.Possible() {
			continue
		}
		session := holderOf(sessionOf(user), found)
		isAlike := func(holder Holder) bool {
			return holder.Type == string(iam.TypeUser) && holder.Name == user && holder.Where == session.Where &&
				slices.Equal(holder.Except, session.Except) && slices.Equal(holder.Conditions, session.Conditions)
		}
		if !slices.ContainsFunc(listed, isAlike) {
			holders = append(holders, session)
		}
	}
	return holders
}
