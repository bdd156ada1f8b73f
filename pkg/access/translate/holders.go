package translate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// carriedPrefix starts the name of a policy that carries a bucket's statement.
const carriedPrefix = "bucket-"

// digestSize is how many bytes of its digest end the name of an added policy.
const digestSize = 4

// CarriedFrom returns the bucket whose statement a policy carries, going by its name, or "" if it is no such policy.
func CarriedFrom(name string) (bucket string) {
	if original, isAdded := StandsFor(name); !isAdded || original != "" {
		return ""
	}
	return strings.TrimPrefix(name[:strings.LastIndex(name, "-")], carriedPrefix)
}

// Carried names the policies in which State gives signed callers what a bucket's policy cannot on the target.
func Carried(bucket string, source *policy.Document, from, to *backend.Server) []string {
	if source.Empty() {
		return nil
	}
	var names []string
	route := newRoute(from, to, false)
	for _, statement := range source.Statements {
		if translated, isCarried := route.carry(bucket, statement); isCarried {
			names = append(names, addedName(carriedPrefix+bucket, translated))
		}
	}
	return names
}

// addedName ends in a digest of the text, so that holders who need the same share it, and a later run finds it again.
func addedName(stem string, added draft) string {
	text, _ := json.Marshal(added.document.Canonical()) // A text that cannot be encoded is refused before it is sent.
	return fmt.Sprintf("%s-%.*x", stem, digestSize, sha256.Sum256(text))
}

// addPolicy adds a policy that the source lacks, and returns its name.
func (m *move) addPolicy(stem string, added draft) string {
	name := addedName(stem, added)
	m.use(entry{KindPolicy, name}, added)
	return name
}

// dropUnheld removes those of some added policies that no user or group has come to hold.
func (m *move) dropUnheld(added []string) {
	attached := attachedPolicies(m.state)
	for _, name := range added {
		if !attached[name] && m.originals[name] == nil {
			delete(m.state.Policies, name)
			delete(m.rewrites, entry{KindPolicy, name})
		}
	}
}

// policiesOf returns the names of all the policies that reach a user.
func (m *move) policiesOf(user iam.User) []string {
	lists := [][]string{user.Policies}
	for _, group := range user.Groups {
		lists = append(lists, m.state.Groups[group].Policies)
	}
	return iam.NameSet(lists...)
}

// spareCompanions deals with a guard that cancels what another policy of the same holder allows. That holder gets
// a copy of the policy whose guard spares it. Everybody else keeps the whole guard.
func (m *move) spareCompanions() {
	if len(m.gaps(forIdentity)) == 0 {
		return
	}
	copies := map[string]string{}
	var added []string
	copyBeside := func(name string, held []string) string {
		key := fmt.Sprintf("%q %q", name, held)
		if copies[key] == "" {
			copies[key] = m.copyBeside(name, held)
			added = append(added, copies[key])
		}
		return copies[key]
	}
	spared := func(own, held []string) []string {
		held = filter(held, m.grantsGuardedCall)
		names := slices.Clone(own)
		for i, name := range own {
			companions := iam.Without(held, []string{name})
			if len(companions) > 0 && HasGuard(m.state.Policies[name]) {
				names[i] = copyBeside(name, companions)
			}
		}
		return iam.NameSet(names)
	}

	// What a user holds is read before any group's policies are replaced.
	index, held := newHolderIndex(m.state), map[string][]string{}
	for name, user := range m.state.Users {
		held[name] = m.policiesOf(user)
	}
	for _, name := range sortedNames(m.state.Groups) {
		group := m.state.Groups[name]
		attach := func(names []string) {
			group.Policies = names
			m.state.Groups[name] = group
		}
		m.attachIfNearer(index.ofGroup[name], group.Policies, spared(group.Policies, group.Policies), attach)
	}
	decided := map[string][]string{}
	for _, name := range sortedNames(m.state.Users) {
		user := m.state.Users[name]
		attach := func(names []string) {
			user.Policies = names
			m.state.Users[name] = user
		}
		profile := fmt.Sprintf("%q %q", user.Policies, user.Groups)
		if decided[profile] == nil {
			who := []access.Identity{{Type: string(iam.TypeUser), Name: name}}
			m.attachIfNearer(who, user.Policies, spared(user.Policies, held[name]), attach)
			decided[profile] = user.Policies
		}
		attach(decided[profile])
	}
	m.dropUnheld(added)
}

// grantsGuardedCall reports whether the source's text of a policy allows a call that guards deny.
func (m *move) grantsGuardedCall(name string) bool {
	original := m.originals[name]
	return original != nil && slices.ContainsFunc(m.gaps(forIdentity), func(gap gap) bool {
		return slices.ContainsFunc(original.Statements, func(s policy.Statement) bool {
			return s.Effect == policy.Allow && s.CoversAction(m.from, gap.needed)
		})
	})
}

// copyBeside returns the name of a policy's translation for a holder of some others too.
func (m *move) copyBeside(name string, companions []string) string {
	if m.originals[name] == nil {
		return name
	}
	var statements []policy.Statement
	for _, companion := range companions {
		statements = append(statements, m.originals[companion].Statements...)
	}
	beside := m.drafts(m.originals[name], forIdentity, statements...)[0]
	if policy.Equal(beside.document, m.state.Policies[name]) {
		return name
	}
	detail := "stands for " + name + " where its Deny would cancel an Allow of " + strings.Join(companions, " or ")
	beside.rewrites = append(beside.rewrites, Rewrite{Rule: RuleVersions, Detail: detail})
	return m.addPolicy(name, beside)
}

// attachIfNearer replaces a holder's policies, and puts them back unless some identities come nearer to the source.
func (m *move) attachIfNearer(identities []access.Identity, old, proposed []string, attach func([]string)) {
	if slices.Equal(old, proposed) {
		return
	}
	before := m.measure(identities)
	if before == (distance{}) {
		return
	}
	attach(proposed)
	if m.measure(identities).compare(before) >= 0 {
		attach(old)
	}
}

// carrySignedStatements gives users, as policies of their own, the statements of bucket policies that bear on
// their signed requests at the source and would not at the target.
func (m *move) carrySignedStatements() {
	var added []string
	for _, bucket := range sortedNames(m.source.State.Buckets) {
		stored := m.source.State.Buckets[bucket].Policy
		if stored.Empty() {
			continue
		}
		for i, statement := range stored.Statements {
			translated, isCarried := m.carry(bucket, statement)
			if !isCarried {
				continue
			}
			detail := fmt.Sprintf("holds statement %d of the policy of the bucket %s, "+
				"which %s would not apply to signed requests", i+1, bucket, m.to.Title())
			translated.rewrites = []Rewrite{{Rule: RuleCallers, Detail: detail}}
			added = append(added, m.addPolicy(carriedPrefix+bucket, translated))
			m.attachToNamed(statement, added[len(added)-1])
		}
	}
	m.dropUnheld(added)
}

// carry returns the policy that stands for a bucket's statement, if that needs one.
func (r *route) carry(bucket string, statement policy.Statement) (translated draft, isCarried bool) {
	carried := r.forSignedCallers(bucket, statement)
	if carried == nil {
		return draft{}, false
	}
	return r.drafts(documentOf(carried...), forIdentity)[0], true
}

// attachToNamed attaches a policy to the users that a bucket's statement names or, if it names everybody, beside every
// attachment. It passes over a holder without policies, who would gain the calls on its own account that any brings.
func (m *move) attachToNamed(statement policy.Statement, name string) {
	everybody := slices.Contains(statement.Principals, policy.Everybody)
	for groupName, group := range m.state.Groups {
		if everybody && len(group.Policies) > 0 {
			group.Policies = iam.NameSet(group.Policies, []string{name})
			m.state.Groups[groupName] = group
		}
	}
	for userName, user := range m.state.Users {
		held := m.policiesOf(user)
		named := statement.CoversPrincipal(m.from, &policy.Principal{AccessKey: userName, Name: userName})
		if named && len(held) > 0 && (len(user.Policies) > 0 || !everybody) {
			user.Policies = iam.NameSet(user.Policies, []string{name})
			m.state.Users[userName] = user
		}
	}
}
