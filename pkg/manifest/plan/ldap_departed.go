package plan

import (
	"context"
	"slices"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// A person or group that the directory no longer has can lose policies, but can get none, not even holdPolicy.
// Keys and sessions keep its rights until MinIO next compares with the directory, so its changes still need an order.

// lookUpHolders looks up the directory's users and groups that a step gives a policy, be it only the hold.
// A mistyped DN thus fails the plan, and those who have departed are planned around.
func (p *plan) lookUpHolders(ctx context.Context) error {
	if !p.current.HasDirectory {
		return nil
	}
	var users, groups []string
	for _, planned := range p.schedule(false).allSteps() {
		user, group := p.current.Users[planned.name], p.current.Groups[planned.name]
		addsTo := func(held []string) bool { return len(iam.Without(planned.names, held)) > 0 }
		switch {
		case planned.operation == opSetUserPolicies && user.LDAP && addsTo(user.Policies):
			users = append(users, planned.name)
		case planned.operation == opSetGroupPolicies && group.LDAP && addsTo(group.Policies):
			groups = append(groups, planned.name)
		}
	}
	users, groups = iam.Without(users, p.inDirectory), iam.Without(groups, p.inDirectory)
	lookup, err := p.current.admin.LookUpLDAPHolders(ctx, users, groups)
	if err != nil {
		return err
	}
	// A group that holds a policy was in the directory once, so its DN is not mistyped.
	holdsPolicy := func(dn string) bool { return len(p.current.Groups[dn].Policies) > 0 }
	unproven := slices.DeleteFunc(lookup.Unchecked, holdsPolicy)
	if len(unproven) > 0 {
		p.exceptions.addf("not looked up in the directory, which takes admin:UpdatePolicyAssociation: %s",
			phrase.Some(unproven, namesShown))
	}
	return p.planAroundDeparted(lookup.Missing)
}

// planAroundDeparted fails if one of these holders is to get a policy, or if no order is safe for them.
func (p *plan) planAroundDeparted(missing []client.Holder) error {
	if len(missing) == 0 {
		return nil
	}
	for _, holder := range missing {
		before := slices.Concat(p.current.Users[holder.User].Policies, p.current.Groups[holder.Group].Policies)
		after := slices.Concat(p.desired.Users[holder.User].Policies, p.desired.Groups[holder.Group].Policies)
		if len(iam.Without(after, before)) > 0 {
			return client.ErrNotInDirectory(holder)
		}
		p.departed = append(p.departed, holder.User+holder.Group)
	}
	risk := p.schedule(false).departedRisk
	if len(risk.withoutOrder) > 0 {
		return iam.Errorf(iam.Conflict,
			"no order of changes is safe for the keys and sessions of %s, which the directory no longer has",
			phrase.Some(iam.NameSet(risk.withoutOrder), namesShown)).
			WithHint("End those credentials, then run: rcadm policy set --none --user DN (or --group DN)")
	}
	keepsDenies := func(name string) bool { return !p.changesDenies(name) }
	p.editedInSteps = iam.NameSet(p.editedInSteps, slices.DeleteFunc(risk.combinedEdits, keepsDenies))
	return p.validateEditsInSteps()
}

// departedRisk is what the order of the phases leaves open for the holders that have departed.
type departedRisk struct {
	// combinedEdits are edited policies of which one credential may have several. Changing their Denies apart from
	// their Allows makes that safe.
	combinedEdits []string
	// withoutOrder names the holders for which nothing does.
	withoutOrder []string
}

// middleWork is the changes to a credential's rights that may both add and take away.
type middleWork struct {
	// detached names the holders that lose a policy with such an effect.
	detached []string
	edited   []string
}

// orderDeparted stands in for the hold. A credential has the policies of one user, and of any groups.
func (s *schedule) orderDeparted(holders []ldapHolder) {
	var ofGroups middleWork
	ofUsers := []middleWork{{}}
	for _, holder := range holders {
		work := s.orderLosses(holder)
		if len(holder.keyUpdates) > 0 {
			s.departedRisk.withoutOrder = append(s.departedRisk.withoutOrder, holder.name)
		}
		if holder.operation == opSetGroupPolicies {
			ofGroups = ofGroups.with(work)
		} else {
			ofUsers = append(ofUsers, work)
		}
	}
	for _, ofUser := range ofUsers {
		work := ofUser.with(ofGroups)
		switch {
		case len(work.detached)+len(work.edited) <= 1:
		case len(work.detached) == 0:
			s.departedRisk.combinedEdits = iam.NameSet(s.departedRisk.combinedEdits, work.edited)
		default:
			s.departedRisk.withoutOrder = append(s.departedRisk.withoutOrder, work.detached...)
		}
	}
}

func (w middleWork) with(other middleWork) middleWork {
	return middleWork{iam.NameSet(w.detached, other.detached), iam.NameSet(w.edited, other.edited)}
}

// orderLosses takes a holder's plain Allows away first and its plain Denies last, and returns what is left between.
func (s *schedule) orderLosses(holder ldapHolder) middleWork {
	var allows, mixed, denies []string
	for _, name := range holder.going() {
		switch {
		case hasOnly(policy.Allow, s.from.Policies[name]): // It goes before any edit.
			allows = append(allows, name)
		case s.allHaveOnly(policy.Deny, []string{name}) && !s.editedPolicies[name]:
			denies = append(denies, name)
		default:
			mixed = append(mixed, name)
		}
	}
	left := holder.before
	detach := func(at phase, names []string) {
		left = iam.Without(left, names)
		if len(names) > 0 {
			s.add(at, holder.set(left))
		}
	}
	detach(phaseRevoke, allows)
	detach(phaseSetPoliciesBeforeEdits, mixed)
	detach(phaseEnable, denies)

	work := middleWork{edited: s.editedAmong(holder.after)}
	if len(mixed) > 0 {
		work.detached = []string{holder.name}
	}
	return work
}
