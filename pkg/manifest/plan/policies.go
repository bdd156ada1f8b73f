package plan

import (
	"maps"
	"slices"

	"github.com/rcadm/rcadm/pkg/access/translate"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/manifest"
	"github.com/rcadm/rcadm/pkg/policy"
)

func (r *resolver) resolvePolicies() {
	for name, entry := range r.manifest.Policies {
		r.origins[entryID{KindPolicy, name}] = origin{at: entry.At, policyMistakes: entry.Mistakes, hasDocument: len(entry.Grants) == 0}
		r.desired.Policies[name] = r.documentOver(translate.KindPolicy, name, entry, r.current.Policies[name])
	}
}

// prunePolicies keeps the built-in policies and those that something still holds.
func (p *plan) prunePolicies(wanted entrySet) {
	attached := attachedPolicies(p.desired)
	if p.signIns != nil {
		for _, entry := range p.signIns.stated {
			for _, name := range entry.policies() {
				attached[name] = true
			}
		}
	}
	maps.DeleteFunc(p.desired.Policies, func(name string, _ *policy.Document) bool {
		return !wanted.has(KindPolicy, name) && !attached[name] && !policy.IsBuiltin(name)
	})
}

// policies compares a built-in policy only if somebody has changed it, since each server ships its own.
func (d differ) policies() []Change {
	var changes changeList
	for _, name := range sortedNames(d.from.Policies, d.to.Policies) {
		before := d.from.Policies[name]
		after := d.to.Policies[name]
		if isAbsentOrAsShipped(name, before) && isAbsentOrAsShipped(name, after) {
			continue
		}
		changes.add(entryID{KindPolicy, name}, before != nil, after != nil, d.policyFields(name, before, after))
	}
	return changes
}

func isAbsentOrAsShipped(name string, document *policy.Document) bool {
	return document == nil || manifest.IsUnchangedBuiltin(name, document)
}

func (p *plan) validatePolicy(change Change) error {
	if policy.IsBuiltin(change.Name) {
		return iam.Errorf(iam.BuiltinPolicy, "%q is a built-in policy, which rcadm does not overwrite", change.Name).
			WithHint("Choose another name.")
	}
	if change.Action == Create {
		if err := p.nameRules().CheckPolicy(change.Name); err != nil {
			return err
		}
	}
	return p.validateDocument(p.desired.Policies[change.Name], policy.MaxSize)
}

func (s *schedule) orderPolicies() {
	// MinIO and RustFS keep an attachment to a policy that does not exist, and it takes effect once the policy does.
	// So creating an attached policy counts as an edit.
	attached := attachedPolicies(s.from)
	for _, name := range sortedNames(s.from.Policies, s.to.Policies) {
		after := s.to.Policies[name]
		switch {
		case after == nil:
			s.add(phaseRemovePolicies, step{operation: opRemovePolicy, name: name})
		case sameDocument(s.from.Policies[name], after, s.server):
		case attached[name], s.rolesChange && s.from.Policies[name] != nil:
			s.editedPolicies[name] = true
			s.add(phaseEditPolicies, step{operation: opPutPolicy, name: name})
		default:
			s.add(phaseCreateUnused, step{operation: opPutPolicy, name: name})
		}
	}
}

// attachedPolicies returns the names of the policies that any user or group holds.
func attachedPolicies(state *iam.State) map[string]bool {
	attached := map[string]bool{}
	mark := func(names []string) {
		for _, name := range names {
			attached[name] = true
		}
	}
	for _, user := range state.Users {
		mark(user.Policies)
	}
	for _, group := range state.Groups {
		mark(group.Policies)
	}
	return attached
}

func (s *schedule) anyEdited(policies []string) bool {
	return slices.ContainsFunc(policies, func(name string) bool { return s.editedPolicies[name] })
}

// setPoliciesPhase returns when a holder's policies are set: in the usual phase, unless it gives up an edited one.
func (s *schedule) setPoliciesPhase(before, after []string, usual phase) phase {
	if s.anyEdited(iam.Without(before, after)) {
		return phaseSetPoliciesBeforeEdits
	}
	return usual
}
