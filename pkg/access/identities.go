package access

import (
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/iam"
)

// Identity names something that has rights.
type Identity struct {
	// Type is anonymous, root, group, ldap-group, role, user, ldap-user or service-account.
	Type string `json:"type"`
	// Name is, for a key, what State.ServiceAccounts lists it under.
	Name string `json:"name"`
	// Parent is a key's user.
	Parent string `json:"parent,omitzero"`
}

// The types of Identity that are not types of credential.
const (
	TypeGroup = "group"
	TypeRole  = "role"
)

func compareIdentities(a, b Identity) int {
	if a.Type == b.Type {
		return strings.Compare(a.Name, b.Name)
	}
	order := []string{
		string(iam.TypeAnonymous), string(iam.TypeRoot), TypeGroup, TypeLDAPGroup, TypeRole, string(iam.TypeUser),
		string(iam.TypeLDAPUser), string(iam.TypeServiceAccount),
	}
	return slices.Index(order, a.Type) - slices.Index(order, b.Type)
}

// Sets returns the set of every identity: the anonymous caller, root if its name is known, and each group, role, user
// and key.
func (s *Snapshot) Sets() map[Identity]Set {
	sets := map[Identity]Set{}
	for _, subject := range s.subjects() {
		sets[subject.Identity()] = s.SetOf(subject)
	}
	for name, group := range s.State.Groups {
		if !group.LDAP {
			sets[Identity{Type: TypeGroup, Name: name}] = s.GroupSet(name)
		}
	}
	if s.unspoofed != nil {
		for identity, set := range s.unspoofed.setsPinnedAcrossPolicies() {
			sets[identity] = set.spoofed()
		}
	}
	return sets
}

// subjects returns whoever can send a request: root, the users, the keys, the roles and the anonymous caller.
func (s *Snapshot) subjects() []Subject {
	var subjects []Subject
	if s.Root != "" {
		root := iam.Credential{AccessKey: s.Root, User: s.Root, Type: iam.TypeRoot, Root: true}
		subjects = append(subjects, Subject{Credential: root})
	}
	for _, name := range slices.Sorted(maps.Keys(s.State.Users)) {
		subjects = append(subjects, Subject{Credential: s.State.Users[name].Credential()})
	}
	for _, id := range slices.Sorted(maps.Keys(s.State.ServiceAccounts)) {
		subjects = append(subjects, s.keySubject(id, s.State.ServiceAccounts[id]))
	}
	for _, role := range s.Roles {
		subjects = append(subjects, role.subject())
	}
	return append(append(subjects, s.ldapGroupSubjects()...), Anonymous())
}

// Identity names the subject as an overview does.
func (s Subject) Identity() Identity {
	identity := Identity{Type: s.kind(), Name: s.name()}
	if s.Derived() {
		identity.Parent = s.User
	}
	return identity
}

// Change is a difference in access, with all the identities that it holds for.
// Its examples and sources are those of one identity that has the same gain or loss.
type Change struct {
	Identities []Identity `json:"identities"`
	Comparison
}

// CompareAll compares each identity's old set with its current one, as Snapshot.Sets gives them. An identity that is
// missing on one side has no rights there. It leaves out those whose access is equal, and groups the rest by change.
func (e *Engine) CompareAll(old, current map[Identity]Set) []Change {
	identities := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(current))
	changes, index, keys := []Change{}, map[string]int{}, map[*sharedResult]string{}
	e.eachComparison(identities, old, current, func(identity Identity, result *sharedResult) {
		if result.Relation == Equal {
			return
		}
		if keys[result] == "" {
			keys[result] = result.key()
		}
		at, known := index[keys[result]]
		if !known {
			at, changes = len(changes), append(changes, Change{Comparison: result.Comparison})
			index[keys[result]] = at
		}
		changes[at].Identities = append(changes[at].Identities, identity)
	})
	return changes
}

// key is the same for comparisons that list the same gains and losses.
func (c Comparison) key() string {
	parts := []string{c.Doubt}
	for _, rights := range [...][]Right{c.Gains, c.Losses} {
		for _, right := range rights {
			parts = append(append(parts, right.scopeKey()), right.Calls...)
		}
		parts = append(parts, "")
	}
	return strings.Join(parts, "\x01")
}

// Holding is a summary of access, with all the identities that have it through the same policies.
// Each example is that of one identity that has the right.
type Holding struct {
	Identities []Identity `json:"identities"`
	Summary
}

// Holdings summarises some of the snapshot's sets. The keys of unknown users stand apart, since their rights are a guess.
func (s *Snapshot) Holdings(engine *Engine, sets map[Identity]Set) []Holding {
	known, guessed := maps.Clone(sets), map[Identity]Set{}
	for identity, set := range sets {
		if identity.Type == string(iam.TypeServiceAccount) && set.credential.Root && !s.MayBeRoot(identity.Parent) {
			guessed[identity] = set
			delete(known, identity)
		}
	}
	holdings := engine.SummarizeAll(known)
	for _, holding := range engine.SummarizeAll(guessed) {
		if len(holding.Rights) > 0 {
			holding.Doubt = "its user comes from an identity provider, so only the key's own policy could be read"
		}
		holdings = append(holdings, holding)
	}
	return holdings
}

// MayBeRoot reports whether a key's parent is root. Where root's name is hidden, any stranger's name may be it.
func (s *Snapshot) MayBeRoot(parent string) bool {
	if s.Root != "" {
		return parent == s.Root
	}
	_, isUser := s.State.Users[parent]
	return !isUser && !strings.ContainsAny(parent, ":=") && !iam.IsOpenIDUser(parent)
}

// SummarizeAll summarises each identity's set, as Snapshot.Sets gives them.
func (e *Engine) SummarizeAll(sets map[Identity]Set) []Holding {
	holdings, index := []Holding{}, map[*sharedResult]int{}
	e.eachComparison(slices.Collect(maps.Keys(sets)), nil, sets, func(identity Identity, result *sharedResult) {
		at, known := index[result]
		if !known {
			at, holdings = len(holdings), append(holdings, Holding{Summary: summaryOf(result.Comparison)})
			index[result] = at
		}
		holdings[at].Identities = append(holdings[at].Identities, identity)
	})
	return holdings
}
