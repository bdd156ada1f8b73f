package translate

import (
	"cmp"
	"slices"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// choice is an entry that has several drafts, of which it holds the first.
type choice struct {
	entry
	drafts []draft
}

// distance is how far a translation is from the source's access, in calls gained and lost by all identities.
type distance struct{ gains, losses int }

func distanceOf(comparison access.Comparison, identities int) distance {
	// What is unknown counts as more than any gain that is known.
	const doubt = 1 << 20
	var d distance
	for _, right := range comparison.Gains {
		d.gains += identities * len(right.Calls)
	}
	for _, right := range comparison.Losses {
		d.losses += identities * len(right.Calls)
	}
	if comparison.Doubt != "" {
		d.gains += doubt
	}
	return d
}

func (d distance) compare(other distance) int {
	return cmp.Or(d.gains-other.gains, d.losses-other.losses)
}

// choose gives each entry the draft that is nearest for those whom it bears on. Of equals it keeps the first.
func (m *move) choose(choices []choice) {
	if len(choices) == 0 {
		return
	}
	index := newHolderIndex(m.state)
	for _, c := range choices {
		holders := index.affectedBy(c.entry, m.to.BucketPolicies.ReachSigned())
		measure := func() distance { return m.measure(holders) }
		if len(holders) == 0 {
			measure = func() distance { return m.measureAlone(c.name) }
		}
		best, nearest := c.drafts[0], measure()
		for _, next := range c.drafts[1:] {
			if nearest == (distance{}) {
				break
			}
			m.use(c.entry, next)
			if found := measure(); found.compare(nearest) < 0 {
				best, nearest = next, found
			}
		}
		m.use(c.entry, best)
	}
}

// compare returns how the access of some identities differs, as the translation now stands.
func (m *move) compare(identities []access.Identity) []access.Change {
	// The engine remembers states by their address, and this one has changed.
	state := *m.state
	target := &access.Snapshot{Server: m.comparedAs, State: &state}
	before, after := map[access.Identity]access.Set{}, map[access.Identity]access.Set{}
	for _, who := range identities {
		before[who], after[who] = setOf(m.source, who), setOf(target, who)
	}
	return m.engine.CompareAll(before, after)
}

func (m *move) measure(identities []access.Identity) distance {
	var total distance
	for _, change := range m.compare(identities) {
		d := distanceOf(change.Comparison, len(change.Identities))
		total = distance{total.gains + d.gains, total.losses + d.losses}
	}
	return total
}

// measureAlone is measure for a policy that nobody here holds.
func (m *move) measureAlone(name string) distance {
	before := access.PolicySet(m.source.Server, m.originals[name])
	after := access.PolicySet(m.comparedAs, m.state.Policies[name])
	return distanceOf(m.engine.Compare(before, after), 1)
}

func setOf(snapshot *access.Snapshot, who access.Identity) access.Set {
	switch who.Type {
	case access.TypeGroup:
		return snapshot.GroupSet(who.Name)
	case string(iam.TypeUser):
		return snapshot.SetOf(access.Subject{Credential: snapshot.State.Users[who.Name].Credential()})
	case string(iam.TypeServiceAccount):
		return snapshot.SetOf(access.Subject{Credential: snapshot.State.ServiceAccounts[who.Name].Credential(false)})
	default:
		return snapshot.SetOf(access.Anonymous())
	}
}

// holderIndex finds the identities whose access rests on an entry.
type holderIndex struct {
	ofPolicy map[string][]access.Identity
	// ofUser holds each user with its keys, and ofGroup each group with its members and their keys.
	ofUser, ofGroup map[string][]access.Identity
}

func newHolderIndex(state *iam.State) holderIndex {
	index := holderIndex{map[string][]access.Identity{}, map[string][]access.Identity{}, map[string][]access.Identity{}}
	for name, key := range state.ServiceAccounts {
		index.ofUser[key.ParentUser] = append(index.ofUser[key.ParentUser], keyIdentity(name))
	}
	for name, user := range state.Users {
		index.ofUser[name] = append(index.ofUser[name], access.Identity{Type: string(iam.TypeUser), Name: name})
		for _, group := range user.Groups {
			index.ofGroup[group] = append(index.ofGroup[group], index.ofUser[name]...)
		}
		for _, held := range user.Policies {
			index.ofPolicy[held] = append(index.ofPolicy[held], index.ofUser[name]...)
		}
	}
	for name, group := range state.Groups {
		index.ofGroup[name] = append(index.ofGroup[name], access.Identity{Type: access.TypeGroup, Name: name})
		for _, held := range group.Policies {
			index.ofPolicy[held] = append(index.ofPolicy[held], index.ofGroup[name]...)
		}
	}
	return index
}

func keyIdentity(accessKey string) access.Identity {
	return access.Identity{Type: string(iam.TypeServiceAccount), Name: accessKey}
}

func (h holderIndex) affectedBy(id entry, bucketsReachSigned bool) []access.Identity {
	switch id.kind {
	case KindPolicy:
		return h.ofPolicy[id.name]
	case KindKey:
		return []access.Identity{keyIdentity(id.name)}
	}
	identities := []access.Identity{{Type: string(iam.TypeAnonymous)}}
	if bucketsReachSigned {
		for _, credentials := range h.ofUser {
			identities = append(identities, credentials...)
		}
	}
	return identities
}

// HasGuard reports whether a policy has a Deny that a translation added, of one of some actions if any are given.
func HasGuard(document *policy.Document, actions ...string) bool {
	return document != nil && slices.ContainsFunc(document.Statements, func(s policy.Statement) bool {
		return s.Sid == guardSid && (len(actions) == 0 || slices.Equal(s.Actions, actions))
	})
}
