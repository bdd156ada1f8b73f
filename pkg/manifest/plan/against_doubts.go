package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// doubts lists who may gain by something that only the server knows.
func (p *manifestPair) doubts(readings []accessSides) []AccessChange {
	reading := readings[0]
	doubted := map[string][]access.Identity{}
	note := func(applies bool, who access.Identity, doubt string) {
		if applies {
			doubted[doubt] = append(doubted[doubt], who)
		}
	}
	for _, who := range p.mended {
		note(true, who, "rcadm would not send its earlier policy, so the server may hold another")
	}
	for _, who := range p.inSharedFiles {
		note(true, who, "both manifests read its policy from the same file, so an edit cannot be seen; "+
			"keep the earlier manifest in a checkout of its own")
	}
	refused := p.refusedOnServers(readings)
	byName := func(a, b access.Identity) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Name, b.Name))
	}
	for _, who := range slices.SortedFunc(maps.Keys(refused), byName) {
		note(true, who, refused[who].Title()+" would not take its earlier policy, so the server may hold another")
	}
	const enables = `"status: enabled" enables it if it was disabled on the server`
	startsEnabling := func(was, will iam.Status) bool { return was == "" && will == iam.Enabled }
	for _, name := range sortedNames(p.wanted.Groups) {
		was, existed := p.earlier.Groups[name]
		will := p.wanted.Groups[name]
		who := access.Identity{Type: access.TypeGroup, Name: name}
		note(existed && startsEnabling(was.Status, will.Status), who, enables)
		note(was.Status == iam.Disabled && will.Status == iam.Enabled && isEmptyGroup(reading.after.State.Groups[name]),
			who, "its members, whom the manifest does not name, get back all of their rights")
		swap := p.unseenSwap(was.Policies, nil, will.Policies, nil)
		note(swap != "" && will.Status != iam.Disabled, who, swap)
	}
	// A directory's groups and users outlive their entries, and pruning only detaches their policies.
	for _, name := range iam.Without(sortedNames(p.earlier.Groups), sortedNames(p.wanted.Groups)) {
		was := p.earlier.Groups[name]
		swap := p.unseenSwap(was.Policies, nil, nil, nil)
		note(was.LDAP && swap != "", access.Identity{Type: access.TypeLDAPGroup, Name: name}, swap)
	}
	for _, name := range iam.Without(sortedNames(p.earlier.Users), sortedNames(p.wanted.Users)) {
		was := p.earlier.Users[name]
		swap := p.unseenSwap(was.Policies, nil, nil, nil)
		note(was.LDAP && swap != "", access.Identity{Type: string(iam.TypeLDAPUser), Name: name}, swap)
	}
	if reading.after.Server.BucketPolicies.DenyBindsSigned {
		for name, will := range p.wanted.Buckets {
			was, existed := p.earlier.Buckets[name]
			who := access.Identity{Type: TypeSignedCallers, Name: policy.Everybody}
			note(existed && was.Policy == nil && will.Policy != nil, who,
				`"policy" drops any Deny that the bucket `+name+" has on the server")
		}
	}
	secretSignsTokens := slices.ContainsFunc(readings, func(reading accessSides) bool {
		return reading.after.Server.Federation.ClientSecretSignsTokens
	})
	oldRoles, newRoles := rolePoliciesOf(p.earlier), rolePoliciesOf(p.wanted)
	for _, name := range sortedNames(newRoles) {
		who := access.Identity{Type: access.TypeRole, Name: name}
		was, existed := p.earlier.Providers[name]
		note(existed && startsEnabling(was.Setting.Status, p.wanted.Providers[name].Setting.Status), who, enables)
		note(existed && startsChoosing(was, p.wanted.Providers[name]), who,
			`"claims" and "policyPrefix" widen it if it was narrowed on the server`)
		note(existed && secretSignsTokens && isNewSource(was.ClientSecret, p.wanted.Providers[name].ClientSecret), who,
			`whoever has its new "clientSecret" can sign tokens for it on MinIO`)
		swap := p.unseenSwap(oldRoles[name], nil, newRoles[name], nil)
		note(swap != "", who, swap)
	}
	titles := reading.keyTitles()
	for _, name := range sortedNames(p.wanted.Users) {
		was, existed := p.earlier.Users[name]
		will := p.wanted.Users[name]
		if will.Status == iam.Disabled {
			continue
		}
		who := access.Identity{Type: string(iam.TypeUser), Name: name}
		note(existed && startsEnabling(was.Status, will.Status), who, enables)
		swap := p.unseenSwap(was.Policies, was.Groups, will.Policies, will.Groups)
		note(swap != "", who, swap)
		for _, key := range will.Keys {
			old, existed := earlierKey(name, was, key)
			if !existed || key.Status == iam.Disabled {
				continue
			}
			who := access.Identity{Type: string(iam.TypeServiceAccount), Name: titles[key.StateID(name)], Parent: name}
			note(startsEnabling(old.Status, key.Status), who, enables)
			leftToServer := old.Policy == nil && !old.Inherits
			note(leftToServer && key.Inherits, who, `"policy: inherit" widens it if it was narrowed on the server`)
			note(leftToServer && key.Policy != nil, who, "its policy widens it if it was narrowed more on the server")
			note(old.Expiry == nil && key.Expiry != nil && key.Expiry.After == nil, who,
				`its "expiry" lengthens its life if it was to end sooner on the server`)
		}
	}
	var changes []AccessChange
	for _, doubt := range sortedNames(doubted) {
		change := access.Change{Identities: doubted[doubt], Comparison: unknownGain(doubt)}
		changes = append(changes, AccessChange{Change: change})
	}
	return changes
}

// inSharedFiles returns the holders whose policy two different manifests read from one file. That happens when only
// the earlier manifest is taken out of version control, and so refers to the policy files of the later revision.
func inSharedFiles(earlier, wanted *manifest.Manifest) (holders []access.Identity) {
	readers := map[string][]string{}
	withPolicies(earlier, func(_ access.Identity, entry manifest.Policy) manifest.Policy {
		if entry.File != "" && !slices.Contains(readers[entry.File], entry.At.File) {
			readers[entry.File] = append(readers[entry.File], entry.At.File)
		}
		return entry
	})
	withPolicies(wanted, func(holder access.Identity, entry manifest.Policy) manifest.Policy {
		if len(readers[entry.File]) > 0 && !slices.Contains(readers[entry.File], entry.At.File) {
			holders = append(holders, holder)
		}
		return entry
	})
	return holders
}

// startsChoosing reports whether a provider states how tokens name their policies, where that was left to the server.
func startsChoosing(was, will manifest.Provider) bool {
	statesClaims := len(was.Setting.Claims) == 0 && len(will.Setting.Claims) > 0
	return len(was.RolePolicies) == 0 && (statesClaims || !was.StatesPrefix && will.StatesPrefix)
}

// startsStating reports whether the wanted manifest states what the earlier one left to the server.
func (p *manifestPair) startsStating() bool {
	for name, will := range p.wanted.Buckets {
		was := p.earlier.Buckets[name]
		if was.Versioned == nil && will.Versioned != nil || was.Policy == nil && will.Policy != nil ||
			was.Anonymous == nil && will.Anonymous != nil {
			return true
		}
	}
	return p.earlier.Providers == nil && p.wanted.Providers != nil ||
		!p.earlier.StatesPlugin && p.wanted.StatesPlugin || !p.earlier.LDAP && p.wanted.LDAP
}

// unseenSwap returns a doubt if an entry gets or gives up something undefined, which may hold an Allow or a Deny.
func (p *manifestPair) unseenSwap(oldPolicies, oldGroups, newPolicies, newGroups []manifest.Reference) string {
	if len(p.undefined) == 0 {
		return ""
	}
	was, will := p.unseenAmong(p.earlier, oldPolicies, oldGroups), p.unseenAmong(p.wanted, newPolicies, newGroups)
	swapped := iam.NameSet(iam.Without(was, will), iam.Without(will, was))
	if len(swapped) == 0 {
		return ""
	}
	return "it gets or gives up what only the server defines: " + phrase.Some(swapped, namesShown)
}

// unseenAmong returns what some references lead to that the manifest does not define.
func (p *manifestPair) unseenAmong(m *manifest.Manifest, policies, groups []manifest.Reference) []string {
	var unseen []string
	for _, name := range manifest.Names(groups) {
		group, defined := m.Groups[name]
		if !defined {
			unseen = append(unseen, "group "+name)
		}
		policies = slices.Concat(policies, group.Policies)
	}
	for _, name := range manifest.Names(policies) {
		if !p.showsPolicy(m, name) && p.builtins[name] == nil {
			unseen = append(unseen, "policy "+name)
		}
	}
	return iam.NameSet(unseen)
}
