package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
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
		if loginOf(person.Name) != login {
			continue
		}
		for _, state := range []*iam.State{p.current.State, p.desired} {
			user := state.Users[person.Name]
			user.Login, user.Groups = login, person.Groups
			state.Users[person.Name] = user
		}
	}
	return err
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
