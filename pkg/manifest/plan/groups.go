package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
)

func (r *resolver) resolveGroups() {
	for _, name := range sortedNames(r.manifest.Groups) {
		entry := r.manifest.Groups[name]
		if isSuspensionGroup(name) {
			r.faults.Addf(entry.At, "the group name %q is reserved", name)
		}
		r.origins[entryID{KindGroup, name}] = origin{at: entry.At}
		r.desired.Groups[name] = iam.Group{
			Name:     name,
			Status:   r.resolveStatus("group "+name, entry.Status, r.desired.Groups[name].Status),
			Policies: manifest.Names(entry.Policies),

			LDAP: entry.LDAP, Superseded: !entry.LDAP && r.current.HasDirectory,
		}
	}
}

// pruneGroups keeps the groups that still have members.
func (p *plan) pruneGroups(wanted entrySet) {
	linkMembers(p.desired)
	maps.DeleteFunc(p.desired.Groups, func(name string, group iam.Group) bool {
		return !wanted.has(KindGroup, name) && len(group.Members) == 0
	})
}

// linkMembers sets each group's members from the groups that the users list.
func linkMembers(state *iam.State) {
	members := map[string][]string{}
	for name, user := range state.Users {
		for _, group := range user.Groups {
			members[group] = append(members[group], name)
		}
	}
	for name, group := range state.Groups {
		group.Members = iam.NameSet(members[name])
		state.Groups[name] = group
	}
}

// groups leaves out membership, which is listed under the users.
func (d differ) groups() []Change {
	var changes changeList
	for _, name := range sortedNames(d.from.Groups, d.to.Groups) {
		before, existed := d.from.Groups[name]
		after, exists := d.to.Groups[name]
		if before.LDAP || after.LDAP {
			changes.addLDAP(KindLDAPGroup, entryID{KindGroup, name}, before.Policies, after.Policies)
			continue
		}
		var fields fieldList
		fields.status(before.Status, after.Status)
		fields.set(FieldPolicies, before.Policies, after.Policies)
		changes.add(entryID{KindGroup, name}, existed, exists, fields)
	}
	return changes
}

func (p *plan) validateGroup(change Change) error {
	if change.Action != Create {
		return nil
	}
	return p.nameRules().CheckGroup(change.Name)
}

func (s *schedule) orderGroups() {
	for _, name := range sortedNames(s.from.Groups, s.to.Groups) {
		if !isSuspensionGroup(name) && !s.to.Groups[name].LDAP {
			s.orderGroup(name)
		}
	}
}

func (s *schedule) orderGroup(name string) {
	before, existed := s.from.Groups[name]
	after, exists := s.to.Groups[name]
	s.changingGroups[name] = s.anyEdited(before.Policies)
	if !exists {
		s.add(phaseRemoveGroups, step{operation: opRemoveGroup, name: name})
		return
	}
	if !existed {
		s.add(phaseCreateUnused, step{operation: opCreateGroup, name: name})
	}
	if after.Status != cmp.Or(before.Status, iam.Enabled) {
		s.add(statusPhase(after.Status), step{operation: opSetGroupStatus, name: name, status: after.Status})
	}
	if s.mayInheritPolicies(existed) || !slices.Equal(before.Policies, after.Policies) {
		at := s.setPoliciesPhase(before.Policies, after.Policies, phaseSetGroupPolicies)
		s.changingGroups[name] = true
		s.groupPolicyPhase[name] = at
		s.add(at, step{operation: opSetGroupPolicies, name: name, names: after.Policies})
	}
}

// groupMove is users joining or leaving a group. The phase says which of the two.
type groupMove struct {
	phase phase
	group string
}

func (s *schedule) move(at phase, group, user string) {
	move := groupMove{at, group}
	s.moves[move] = append(s.moves[move], user)
}

// leavePhase returns when users leave a group.
func (s *schedule) leavePhase(group string) phase {
	switch {
	case group == runMarker:
		return phaseUnmarkUsers
	case isSuspensionGroup(group):
		return phaseResumeUsers
	case s.changingGroups[group]:
		return phaseLeaveChangingGroups
	default:
		return phaseLeaveOtherGroups
	}
}

// orderMoves turns the collected moves into steps.
func (s *schedule) orderMoves() {
	// This many of the longest names stay well inside the servers' limit on the size of a request.
	const usersPerRequest = 1000
	byGroup := func(a, b groupMove) int { return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(a.phase, b.phase)) }
	for _, move := range slices.SortedFunc(maps.Keys(s.moves), byGroup) {
		operation := opLeaveGroup
		if move.phase == phaseJoinGroups || move.phase == phaseRevoke || move.phase == phaseSuspendUsers {
			operation = opJoinGroup
		}
		for users := range slices.Chunk(s.moves[move], usersPerRequest) {
			s.add(move.phase, step{operation: operation, name: move.group, names: users})
		}
	}
}
