package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

// The users and groups of an LDAP directory are in a state beside the others, under their DNs. A run changes only
// their policies and keys, so one that holds no policy is the same as one that is absent.

// The kinds under which a Change or an Unsupported lists the entries of a directory.
const (
	KindLDAPGroup Kind = "ldap-group"
	KindLDAPUser  Kind = "ldap-user"
)

// directoryScope is how much of what a directory's users and groups hold is a run's to prune.
type directoryScope int

const (
	// scopeNothing is that of a manifest without an ldap section, and of a source without a directory.
	scopeNothing directoryScope = iota
	// scopePolicies leaves the keys of people who are not named, since people make keys for themselves.
	scopePolicies
	scopePoliciesAndKeys
)

// spellings holds the server's own spelling of each DN, by its iam.FoldDN.
type spellings map[string]string

// of returns "" for a DN that is not known.
func (s spellings) of(dn string) string { return s[iam.FoldDN(dn)] }

// meetDirectory adds these users and groups to both states, holding nothing, unless they are there already.
// A user who is in neither the state nor the directory gets no spelling.
func (p *plan) meetDirectory(ctx context.Context, users, groups []string) (spellings, error) {
	earlier, err := p.findStrays(ctx, slices.Concat(users, groups))
	if err != nil {
		return nil, err
	}
	stored := spellings{}
	for _, name := range iam.Without(slices.Concat(sortedNames(p.current.Users), sortedNames(p.current.Groups)), earlier) {
		stored[iam.FoldDN(name)] = name
	}
	p.setAside(earlier, stored)
	// The caller's groups say whether a run would lock it out.
	if iam.IsDN(p.current.caller.User) {
		users = append(users, p.current.caller.User)
	}
	users = slices.DeleteFunc(users, func(dn string) bool { return stored.of(dn) != "" })
	found, err := p.current.admin.LDAPUsers(ctx, users)
	for _, user := range found {
		stored[iam.FoldDN(user.Name)] = user.Name
		p.current.Users[user.Name], p.desired.Users[user.Name] = user, user
	}
	for _, dn := range groups {
		if stored.of(dn) == "" {
			stored[iam.FoldDN(dn)] = dn
			p.current.Groups[dn], p.desired.Groups[dn] = iam.NewLDAPGroup(dn, nil), iam.NewLDAPGroup(dn, nil)
		}
	}
	for i, spelling := range p.earlierSpellings {
		p.earlierSpellings[i].current = stored.of(spelling.dn)
	}
	return stored, err
}

// namesWhere returns, sorted, the names of the entries that are kept.
func namesWhere[Entry any](entries map[string]Entry, keep func(Entry) bool) []string {
	return slices.DeleteFunc(sortedNames(entries), func(name string) bool { return !keep(entries[name]) })
}

// resolveDirectory respells the manifest's DNs as the server does, and checks that its people exist.
func (r *resolver) resolveDirectory(ctx context.Context) error {
	users := namesWhere(r.manifest.Users, func(user manifest.User) bool { return user.LDAP })
	groups := namesWhere(r.manifest.Groups, func(group manifest.Group) bool { return group.LDAP })
	if r.manifest.LDAP {
		r.directoryScope = scopePolicies
	}
	if len(users)+len(groups) > 0 {
		if err := r.current.learnDirectory(ctx); err != nil {
			return err
		}
		if !r.current.HasDirectory {
			return cmp.Or[error](iam.CheckDirectorySupport(r.current.server), iam.ErrNoDirectory(iam.Unsupported))
		}
	}
	if !r.current.HasDirectory {
		return nil
	}
	stored, err := r.meetDirectory(ctx, slices.Clone(users), groups)
	if err != nil {
		return err
	}
	respelled := *r.manifest
	respelled.Users, respelled.Groups = maps.Clone(r.manifest.Users), maps.Clone(r.manifest.Groups)
	for _, dn := range users {
		if stored.of(dn) == "" {
			r.faults.Addf(r.manifest.Users[dn].At, "there is no user %s in the directory", dn)
		}
		rename(respelled.Users, dn, stored.of(dn))
	}
	for _, dn := range groups {
		rename(respelled.Groups, dn, stored.of(dn))
	}
	r.manifest = &respelled
	return r.resolveLogins(ctx)
}

// rename moves an entry to another name, or deletes it if that is empty.
func rename[Entry any](entries map[string]Entry, from, to string) {
	entry := entries[from]
	delete(entries, from)
	if to != "" {
		entries[to] = entry
	}
}

// learnDirectory makes sure of HasDirectory, which reading a server may leave false for a caller with few rights.
func (s *snapshot) learnDirectory(ctx context.Context) (err error) {
	s.HasDirectory, err = s.admin.HasDirectory(ctx)
	return err
}

func (r *resolver) resolveLDAPUser(dn string, entry manifest.User) {
	user := r.desired.Users[dn]
	user.Policies, user.Login = manifest.Names(entry.Policies), cmp.Or(entry.Login, user.Login)
	r.origins[entryID{KindUser, dn}] = origin{at: entry.At}
	r.desired.Users[dn] = user
}

// pruneDirectory detaches the policies of the directory's users and groups that are not wanted. It returns what the
// rest of pruning must keep: with a directory, a server can remove no user or group, not even a local one.
func (p *plan) pruneDirectory(wanted entrySet) entrySet {
	if !p.current.HasDirectory {
		return wanted
	}
	kept := maps.Clone(wanted)
	addEntries(kept, KindUser, p.desired.Users)
	addEntries(kept, KindGroup, p.desired.Groups)
	caller := p.desired.Users[p.current.caller.User]
	var leftByManifest []string
	for accessKey, key := range p.desired.ServiceAccounts {
		inScope := p.directoryScope == scopePoliciesAndKeys && p.desired.Users[key.ParentUser].LDAP
		if !wanted.has(KindUser, key.ParentUser) && (!inScope || key.ParentUser == caller.Name) {
			kept[entryID{KindKey, accessKey}] = true
			if madeByApply(accessKey) && client.Works(key, p.current.readAt) && p.desired.Users[key.ParentUser].LDAP {
				leftByManifest = append(leftByManifest, accessKey)
			}
		}
	}
	if p.directoryScope == scopeNothing {
		p.notes.addf("what the directory's users and groups hold is not pruned, since none of it is described")
		return kept
	}
	if len(leftByManifest) > 0 {
		p.exceptions.addf("not pruned, since their people are not named: the keys %s",
			phrase.Some(iam.NameSet(leftByManifest), namesShown))
	}
	spared := maps.Clone(wanted)
	for _, earlier := range p.earlierSpellings {
		spared[entryID{KindUser, earlier.dn}], spared[entryID{KindGroup, earlier.dn}] = true, true
	}
	p.detachUnwanted(spared, caller)
	return kept
}

// detachUnwanted spares the caller and the groups that give it admin rights, without which the run could not finish.
func (p *plan) detachUnwanted(wanted entrySet, caller iam.User) {
	var spared []string
	for name, user := range p.desired.Users {
		switch {
		case !user.LDAP || wanted.has(KindUser, name) || len(user.Policies) == 0:
		case name == caller.Name:
			spared = append(spared, name)
		default:
			user.Policies = []string{}
			p.desired.Users[name] = user
		}
	}
	for name, group := range p.desired.Groups {
		switch {
		case !group.LDAP || wanted.has(KindGroup, name):
		case slices.Contains(caller.Groups, name) && p.givesAdminRights(name):
			spared = append(spared, name)
		default:
			group.Policies = []string{}
			p.desired.Groups[name] = group
		}
	}
	if len(spared) > 0 {
		p.exceptions.addf("not pruned, since the caller's rights come from there: %s",
			phrase.Some(iam.NameSet(spared), namesShown))
	}
}

func (p *plan) givesAdminRights(group string) bool {
	current := &access.Snapshot{Server: p.current.server, State: p.current.State}
	return p.administers(current.GroupSet(group))
}

// addLDAP records the change to what a directory's user or group holds, if there is one.
func (l *changeList) addLDAP(kind Kind, id entryID, before, after []string) {
	var fields fieldList
	if fields.set(FieldPolicies, before, after); len(fields) == 0 {
		return
	}
	change := Change{Action: Update, Kind: kind, Name: id.name, Fields: fields, id: id}
	switch {
	case len(before) == 0:
		change.Action = Create
	case len(after) == 0:
		change.Action = Delete
	}
	*l = append(*l, change)
}

// checkDirectoryAllows refuses a change that a server with a directory cannot make.
func (p *plan) checkDirectoryAllows(change Change) error {
	parent := p.desired.ServiceAccounts[change.id.name].ParentUser
	switch {
	case !p.current.HasDirectory:
		return nil
	case change.Kind == KindUser || change.Kind == KindGroup:
		return iam.ErrOnlyDirectory(string(change.Action) + " the local " + string(change.Kind) + " " + change.Name).
			WithHint("A manifest names the directory's users and groups under ldap:.")
	case change.Kind == KindKey && change.Action != Update && p.desired.Users[parent].Superseded:
		return iam.ErrOnlyDirectory("make a key for the local user " + parent)
	default:
		return nil
	}
}

// touchesDirectory reports whether a step is about a directory's user or group, or makes a key for one.
// No import may carry it: that would take the user for a local one, and give the key neither login nor groups.
func (r *run) touchesDirectory(planned step) bool {
	switch planned.operation.kind() {
	case KindUser:
		return r.desired.Users[planned.name].LDAP
	case KindGroup:
		return r.desired.Groups[planned.name].LDAP
	case KindKey:
		return r.desired.Users[r.desired.ServiceAccounts[planned.name].ParentUser].LDAP
	default:
		return false
	}
}
