package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/grant"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

const grantPolicyPrefix = "rcadm-grants-"

// UserGrantPolicy returns the name of the policy that holds a user's grants.
func UserGrantPolicy(user string) string { return grantPolicyName("user-", user) }

// GroupGrantPolicy returns the name of the policy that holds a group's grants.
func GroupGrantPolicy(group string) string { return grantPolicyName("group-", group) }

// IsGrantPolicy reports whether a policy is named as those are that hold grants.
func IsGrantPolicy(name string) bool { return strings.HasPrefix(name, grantPolicyPrefix) }

// grantPolicyName gives each holder its own name, which every server accepts. A holder's name that is not plain
// is followed by "=" and its digest; no plain name has that sign. Capitals are not plain, since a server may keep
// its policies on a file system that ignores case.
func grantPolicyName(kind, holder string) string {
	const longestPlainName = 64
	if iam.IsDN(holder) {
		holder = iam.FoldDN(holder)
	}
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.@", r) {
			return r
		}
		return '_'
	}, strings.ToLower(holder))
	plain = plain[:min(len(plain), longestPlainName)]
	if plain == holder {
		return grantPolicyPrefix + kind + plain
	}
	digest := sha256.Sum256([]byte(holder))
	return grantPolicyPrefix + kind + plain + "=" + hex.EncodeToString(digest[:8])
}

// withGrantPolicies returns a copy of the manifest in which grants have become policies for this server.
// Those of a user or group become one policy, which it holds.
func (m *Manifest) withGrantPolicies(server *backend.Server) (*Manifest, Faults) {
	expanded := *m
	expanded.Policies = make(map[string]Policy, len(m.Policies))
	expanded.Groups = maps.Clone(m.Groups)
	expanded.Users = maps.Clone(m.Users)
	for name, entry := range m.Policies {
		expanded.Policies[name] = entry.on(server, grant.Policy)
	}
	var faults Faults
	hold := func(held []Reference, name string, grants []grant.Grant, at Position) []Reference {
		if len(grants) == 0 {
			return held
		}
		if defined, taken := m.Policies[name]; taken {
			faults.Addf(defined.At, "the policy name %q is needed for the grants at %s", name, at)
		}
		expanded.Policies[name] = Policy{At: at, Grants: grants}.on(server, grant.Policy)
		return slices.Concat(held, []Reference{{name, at}})
	}
	for name, group := range m.Groups {
		group.Policies = hold(group.Policies, GroupGrantPolicy(name), group.Grants, group.At)
		expanded.Groups[name] = group
	}
	for name, user := range m.Users {
		user.Policies = hold(user.Policies, UserGrantPolicy(name), user.Grants, user.At)
		user.Keys = slices.Clone(user.Keys)
		for i, key := range user.Keys {
			if key.Policy != nil {
				user.Keys[i].Policy = new(key.Policy.on(server, grant.Narrowing))
			}
		}
		expanded.Users[name] = user
	}
	return &expanded, faults
}

// on returns the policy with a Document, even if it was given as grants.
func (p Policy) on(server *backend.Server, write grant.Writer) Policy {
	if len(p.Grants) > 0 {
		p.Document = write(server, p.Grants)
	}
	return p
}

// grants reads {PLACE: VERBS, ...}, or a list of grants as the command line spells them.
func (l *loader) grants(field member) []grant.Grant {
	var grants []grant.Grant
	if list := l.visit(field.value); list.Kind == yaml.SequenceNode {
		for _, item := range l.references(field) {
			parsed, err := grant.Parse(item.Name)
			l.faults.Add(item.At, err)
			grants = append(grants, parsed)
		}
		return grants
	}
	for _, entry := range l.members(field.value, field.name) {
		grants = append(grants, l.grant(entry.name, entry))
	}
	return grants
}

// grantsAsPolicy reads grants that stand in for a document, of which there must be some.
func (l *loader) grantsAsPolicy(field member) Policy {
	faultsBefore := len(l.faults)
	grants := l.grants(field)
	if len(grants) == 0 && len(l.faults) == faultsBefore {
		l.failf(field.key, "grants is empty; give at least one, such as {ledger: ro}")
	}
	return Policy{At: l.at(field.key), Grants: grants}
}

// grant reads the verbs of one place: one text or a list.
func (l *loader) grant(placeText string, entry member) grant.Grant {
	place, err := grant.ParsePlace(placeText)
	l.faults.Add(l.at(entry.key), err)
	items := []*yaml.Node{entry.value}
	if list := l.visit(entry.value); list.Kind == yaml.SequenceNode {
		items = list.Content
	}
	if len(items) == 0 {
		l.failf(entry.key, "the grant for %s has no verbs", placeText)
	}
	parsed := grant.Grant{Place: place}
	for _, item := range items {
		text, ok := l.text(item, "the grant for "+placeText)
		if !ok {
			break
		}
		verbs, err := grant.ParseVerbs(text)
		l.faults.Add(l.at(item), err)
		parsed.Verbs |= verbs
	}
	return parsed
}

// exportedGrants holds verbs by place.
type exportedGrants map[string]string

// exportGrants returns the grants from which a document was made, or nil if it was not.
func exportGrants(server *backend.Server, document *policy.Document, write grant.Writer) exportedGrants {
	grants, recognized := write.Recognize(server, document)
	if !recognized {
		return nil
	}
	exported := exportedGrants{}
	for _, given := range grants {
		exported[given.Place.String()] = given.Verbs.String()
	}
	return exported
}

// foldGrants turns policies back into the grants that they were made from. One that has been edited,
// or that somebody else holds too, stays a policy.
func (e Exported) foldGrants(server *backend.Server, state *iam.State) {
	holders := map[string]int{}
	countEach(holders, e.rolePolicies())
	for _, user := range state.Users {
		countEach(holders, user.Policies)
	}
	for _, group := range state.Groups {
		countEach(holders, group.Policies)
	}
	fold := func(name string, held []string) ([]string, exportedGrants) {
		if holders[name] != 1 || !slices.Contains(held, name) {
			return held, nil
		}
		grants := exportGrants(server, state.Policies[name], grant.Policy)
		if grants == nil {
			return held, nil
		}
		delete(e.Policies, name)
		return iam.Without(held, []string{name}), grants
	}
	for name, group := range e.Groups {
		group.Policies, group.Grants = fold(GroupGrantPolicy(name), group.Policies)
		e.Groups[name] = group
	}
	for name, user := range e.Users {
		user.Policies, user.Grants = fold(UserGrantPolicy(name), user.Policies)
		for label, key := range user.ServiceAccounts {
			if key.Policy != nil {
				key.Grants = exportGrants(server, key.Policy.Document, grant.Narrowing)
			}
			if key.Grants != nil {
				key.Policy = nil
				user.ServiceAccounts[label] = key
			}
		}
		e.Users[name] = user
	}
}

func countEach(counts map[string]int, names []string) {
	for _, name := range names {
		counts[name]++
	}
}
