package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// This file deals with what two manifests leave to the server.

// manifestPair is the two manifests of Against.
type manifestPair struct {
	// wanted also has the policies and groups that it uses and only earlier defines, since those stay as they are.
	earlier, wanted *manifest.Manifest
	builtins        map[string]*policy.Document
	// undefined names what either uses and earlier does not define, as "policy NAME" or "group NAME".
	undefined []string
	// refused holds the documents of earlier that rcadm would not send.
	refused map[access.Identity]*policy.Document
	// mended holds the policies, buckets and keys for which wanted replaces a document that rcadm would not send.
	mended []access.Identity
	// inSharedFiles holds the policies, buckets and keys whose document both manifests read from the same file.
	inSharedFiles []access.Identity
}

func newManifestPair(earlier, wanted *manifest.Manifest, server *backend.Server) *manifestPair {
	p := &manifestPair{earlier: earlier, wanted: cloneManifest(wanted), builtins: policy.Builtins(server)}
	p.inSharedFiles = inSharedFiles(earlier, wanted)
	_, groups := referencesOf(p.wanted)
	adopt(p.wanted.Groups, earlier.Groups, groups)
	policies, _ := referencesOf(p.wanted)
	adopt(p.wanted.Policies, earlier.Policies, policies)
	p.mended = p.excuseRefusedPolicies()
	_, undefinedBefore := p.withStandIns(p.earlier, nil)
	_, undefinedAfter := p.withStandIns(p.wanted, nil)
	p.undefined = iam.NameSet(undefinedBefore, undefinedAfter)
	return p
}

func cloneManifest(original *manifest.Manifest) *manifest.Manifest {
	clone := *original
	clone.Policies = maps.Collect(maps.All(original.Policies))
	clone.Groups = maps.Collect(maps.All(original.Groups))
	clone.Users = maps.Collect(maps.All(original.Users))
	return &clone
}

// adopt copies the named entries that are missing, and returns how many it did.
func adopt[Entry any](entries, from map[string]Entry, names []string) (adopted int) {
	for _, name := range names {
		_, present := entries[name]
		entry, offered := from[name]
		if offered && !present {
			entries[name] = entry
			adopted++
		}
	}
	return adopted
}

func referencesOf(m *manifest.Manifest) (policies, groups []string) {
	for _, user := range m.Users {
		policies = append(policies, manifest.Names(user.Policies)...)
		groups = append(groups, manifest.Names(user.Groups)...)
	}
	for _, group := range m.Groups {
		policies = append(policies, manifest.Names(group.Policies)...)
	}
	for _, references := range rolePoliciesOf(m) {
		policies = append(policies, manifest.Names(references)...)
	}
	return iam.NameSet(policies), iam.NameSet(groups)
}

// rolePoliciesOf returns the policies of each role, by the name that a plan gives it.
func rolePoliciesOf(m *manifest.Manifest) map[string][]manifest.Reference {
	roles := map[string][]manifest.Reference{}
	for name, provider := range m.Providers {
		roles[name] = provider.RolePolicies
	}
	if m.Plugin != nil {
		roles[string(KindPlugin)] = m.Plugin.RolePolicies
	}
	return roles
}

// withStandIns returns the manifest with one document in place of each policy and group that it does not define.
func (p *manifestPair) withStandIns(m *manifest.Manifest, standIn *policy.Document) (*manifest.Manifest, []string) {
	m = cloneManifest(m)
	policies, groups := referencesOf(m)
	var undefined []string
	for _, name := range policies {
		if !p.showsPolicy(m, name) && p.builtins[name] == nil {
			m.Policies[name] = manifest.Policy{Document: standIn}
			undefined = append(undefined, "policy "+name)
		}
	}
	for _, name := range groups {
		_, defined := m.Groups[name]
		if !defined {
			title := "group " + name
			m.Policies[title] = manifest.Policy{Document: standIn}
			m.Groups[name] = manifest.Group{Policies: []manifest.Reference{{Name: title}}}
			undefined = append(undefined, title)
		}
	}
	return m, undefined
}

// readings returns the ways to read the change. The first takes what is undefined to say nothing.
func (p *manifestPair) readings(servers []*backend.Server, prune bool, now time.Time) ([]accessSides, error) {
	type variant struct {
		wanted      *manifest.Manifest
		standIn     *policy.Document
		when, guess string
	}
	nothing := &policy.Document{Version: policy.Version}
	unpruned, dropsUsers := p.withDroppedUsers()
	pruned := p.withLastingKeys()
	people := namesWhere(pruned.Users, func(user manifest.User) bool { return user.LDAP })
	unseen := p.undefined
	if len(people) > 0 {
		unseen = slices.Concat([]string{"who is in which group of the directory"}, unseen)
	}
	var readings []accessSides
	for _, server := range servers {
		variants := []variant{{wanted: pruned, standIn: nothing}}
		if dropsUsers && !prune {
			variants = append(variants, variant{wanted: unpruned, standIn: nothing, when: "unless the run prunes"})
		}
		if len(unseen) > 0 {
			// An unseen Deny can only cancel a gain. An unseen Allow can complete one.
			guess := "it depends on what only the server defines: " + phrase.Some(unseen, namesShown)
			fullest := variants[len(variants)-1].wanted
			for _, standIn := range []*policy.Document{access.FullAccess(server), secondChecks(server)} {
				variants = append(variants, variant{wanted: fullest, standIn: standIn, guess: guess})
			}
		}
		for _, v := range variants {
			earlier, _ := p.withStandIns(p.earlier, v.standIn)
			wanted, _ := p.withStandIns(v.wanted, v.standIn)
			reading, err := readManifests(earlier, wanted, server, now)
			if err != nil {
				return nil, err
			}
			p.shareStandIns(reading)
			if v.guess != "" && len(people) > 0 {
				reading = reading.withGroupsAllowing(v.standIn, people)
			}
			reading.handovers = p.handovers()
			reading.when, reading.guess, reading.unlisted = v.when, v.guess, heldElsewhere(reading)
			_, will := statedSignIns(earlier, wanted, server)
			reading.unlisted = reading.unlisted.withUsersOf(will.roleSettings(nil))
			readings = append(readings, reading)
		}
	}
	return readings, nil
}

// droppedPeopleWithKeys returns the directory's users whom only the earlier manifest names, and who have keys there.
func (p *manifestPair) droppedPeopleWithKeys() []string {
	named := spellings{}
	for name := range p.wanted.Users {
		named[iam.FoldDN(name)] = name
	}
	people := namesWhere(p.earlier.Users, func(user manifest.User) bool { return user.LDAP && len(user.Keys) > 0 })
	return slices.DeleteFunc(people, func(dn string) bool { return named.of(dn) != "" })
}

// withLastingKeys follows Apply, whose pruning takes such people's policies and leaves their keys.
func (p *manifestPair) withLastingKeys() *manifest.Manifest {
	pruned := cloneManifest(p.wanted)
	for _, dn := range p.droppedPeopleWithKeys() {
		person := p.earlier.Users[dn]
		person.Policies = nil
		pruned.Users[dn] = person
	}
	return pruned
}

// secondChecks allows the actions that some calls need besides their own.
func secondChecks(server *backend.Server) *policy.Document {
	statement := policy.Statement{Effect: policy.Allow, Resources: []string{"arn:aws:s3:::*"}}
	for _, call := range server.Calls.Irregular {
		if call.AlsoNeeds != "" {
			statement.Actions = append(statement.Actions, call.AlsoNeeds)
		}
	}
	return &policy.Document{Version: policy.Version, Statements: []policy.Statement{statement}}
}

// shareStandIns keeps a stand-in that only one side uses from being listed as created or deleted.
func (p *manifestPair) shareStandIns(reading accessSides) {
	before, after := reading.before.State, reading.after.State
	var policies, groups []string
	for _, name := range sortedNames(before.Policies, after.Policies) {
		_, defined := p.wanted.Policies[name]
		_, wasDefined := p.earlier.Policies[name]
		if !defined && !wasDefined && (p.isUndefined("policy "+name) || p.isUndefined(name)) {
			policies = append(policies, name)
		}
	}
	for _, name := range sortedNames(before.Groups, after.Groups) {
		_, defined := p.wanted.Groups[name]
		if !defined && p.isUndefined("group "+name) {
			groups = append(groups, name)
		}
	}
	adopt(before.Policies, after.Policies, policies)
	adopt(after.Policies, before.Policies, policies)
	adopt(before.Groups, after.Groups, groups)
	adopt(after.Groups, before.Groups, groups)
}

func (p *manifestPair) isUndefined(title string) bool {
	_, found := slices.BinarySearch(p.undefined, title)
	return found
}

// withDroppedUsers returns what a run leaves that does not prune: a user that is dropped keeps its policies and groups.
func (p *manifestPair) withDroppedUsers() (m *manifest.Manifest, dropsUsers bool) {
	m = cloneManifest(p.wanted)
	for name, user := range p.earlier.Users {
		_, kept := m.Users[name]
		if !kept {
			user.Keys = nil // They gain nothing that their user does not.
			m.Users[name], dropsUsers = user, true
		}
	}
	adopt(m.Groups, p.earlier.Groups, sortedNames(p.earlier.Groups))
	adopt(m.Policies, p.earlier.Policies, sortedNames(p.earlier.Policies))
	return m, dropsUsers
}

// heldElsewhere selects the policies and groups that the wanted manifest defines and gives to no user or role.
// They are there for somebody else, such as the users of another manifest. Even a new policy may have holders already,
// since it replaces any that the server has under its name.
func heldElsewhere(reading accessSides) unlistedHolders {
	before, after := reading.before.State, reading.after.State
	attached, held := attachedPolicies(after), map[string]bool{}
	for _, user := range after.Users {
		names := user.Policies
		for _, group := range user.Groups {
			names = slices.Concat(names, after.Groups[group].Policies)
		}
		for _, name := range names {
			held[name] = true
		}
	}
	for _, role := range reading.after.Roles {
		for _, name := range role.Policies {
			attached[name], held[name] = true, true
		}
	}
	inBoth := func(name string) bool { return before.Policies[name] != nil && after.Policies[name] != nil }
	return unlistedHolders{
		alone:        func(name string) bool { return after.Policies[name] != nil && !attached[name] },
		besideOthers: func(name string) bool { return inBoth(name) && !held[name] },
		groups:       func(name string) bool { return isEmptyGroup(after.Groups[name]) },
	}
}

// isEmptyGroup reports whether a group exists and has no members.
func isEmptyGroup(group iam.Group) bool { return group.Name != "" && len(group.Members) == 0 }
