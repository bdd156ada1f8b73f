package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/transport"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

// A group filter may need a person's login, which a server does not keep. A DN alone then finds no groups.

// learnGroupsByLogin finds the groups of the people whose login the server could not tell, by those that are given.
func (p *plan) learnGroupsByLogin(ctx context.Context, loginOf func(dn string) string) error {
	var logins []string
	for dn, user := range p.current.Users {
		if user.LDAP && user.Login == "" && loginOf(dn) != "" {
			logins = append(logins, loginOf(dn))
		}
	}
	people, err := p.current.admin.LDAPUsers(ctx, logins)
	for login, person := range people {
		if loginOf(person.Name) == login {
			p.learnPerson(person)
		}
	}
	return err
}

// addUnlistedPeople adds to a server's state those of another's people whom it does not list, since they have no
// policy or key there. They still have what their groups give.
func addUnlistedPeople(ctx context.Context, server *snapshot, state, other *iam.State) error {
	if !server.HasDirectory {
		return nil
	}
	var names []string
	for dn, user := range other.Users {
		if _, isListed := state.Users[dn]; user.LDAP && !isListed {
			names = append(names, cmp.Or(user.Login, dn))
		}
	}
	people, err := server.admin.LDAPUsers(ctx, names)
	for _, person := range people {
		if _, isListed := state.Users[person.Name]; !isListed {
			state.Users[person.Name] = person
		}
	}
	return err
}

// resolveLogins looks up each login that a manifest gives and the server did not. A key is made under that login as
// the directory spells it, and so has the groups that are found with it.
func (r *resolver) resolveLogins(ctx context.Context) error {
	dns := namesWhere(r.manifest.Users, func(entry manifest.User) bool { return entry.LDAP && entry.Login != "" })
	dns = slices.DeleteFunc(dns, func(dn string) bool { return r.manifest.Users[dn].Login == r.current.Users[dn].Login })
	people := make([]iam.User, len(dns))
	err := parallel.Each(ctx, transport.Parallelism, dns, func(ctx context.Context, i int, dn string) (err error) {
		if people[i], err = r.current.admin.User(ctx, r.manifest.Users[dn].Login); errors.Is(err, iam.NoSuchUser) {
			return nil // The person may have left, and can still lose policies.
		}
		return err
	})
	for i, dn := range dns {
		entry, person := r.manifest.Users[dn], people[i]
		switch {
		case person.Name == dn:
			entry.Login = cmp.Or(person.Login, entry.Login)
			r.manifest.Users[dn] = entry
			r.learnPerson(person)
		case person.LDAP:
			r.faults.Addf(entry.At, "%s is the login of %s", entry.Login, person.Name)
		}
	}
	return err
}

func (p *plan) learnPerson(person iam.User) {
	for _, state := range []*iam.State{p.current.State, p.desired} {
		user := state.Users[person.Name]
		user.Login, user.Groups = person.Login, person.Groups
		state.Users[person.Name] = user
	}
}

// readingWithUnseenGroups returns, if anybody's groups may be hidden, a reading in which those people have all that
// any of the directory's groups allows. A key of theirs that is new or wider then gains, as it may in truth.
// What a group itself gains or is no longer denied is reported for the group.
func (p *plan) readingWithUnseenGroups(ctx context.Context, seen accessSides) ([]accessSides, error) {
	people, err := p.current.admin.WithUnseenGroups(ctx, maps.Values(p.current.Users))
	if len(people) == 0 {
		return nil, err
	}
	seen = seen.withGroupsAllowing(directoryAllows(seen.after.State), people)
	seen.guess = "it depends on the person's groups, which the directory finds only by login"
	return []accessSides{seen}, nil
}

// withGroupsAllowing returns the reading in which these people's groups give them a policy, on both sides.
func (s accessSides) withGroupsAllowing(allows *policy.Document, people []string) accessSides {
	const standIn = "unseen,groups" // No policy can have this name.
	named := s.after.State.Users
	inGroups := func(original *access.Snapshot) *access.Snapshot {
		snapshot := *original
		snapshot.State = cloneState(original.State)
		snapshot.State.Policies[standIn] = allows
		for _, dn := range people {
			user, isNamed := snapshot.State.Users[dn]
			if !isNamed {
				// The directory had the person before a manifest named them.
				user = named[dn]
				user.Policies = nil
			}
			user.Policies = iam.NameSet(user.Policies, []string{standIn})
			snapshot.State.Users[dn] = user
		}
		return &snapshot
	}
	s.before, s.after = inGroups(s.before), inGroups(s.after)
	return s
}

// directoryAllows returns the Allows of all the directory's groups.
func directoryAllows(state *iam.State) *policy.Document {
	var names []string
	for _, group := range state.Groups {
		if group.LDAP {
			names = append(names, group.Policies...)
		}
	}
	allows := &policy.Document{Version: policy.Version}
	for _, name := range iam.NameSet(names) {
		allows.Statements = append(allows.Statements, valueOrZero(state.Policies[name]).Statements...)
	}
	allows.Statements = slices.DeleteFunc(allows.Statements, func(statement policy.Statement) bool {
		return statement.Effect != policy.Allow
	})
	return allows
}
