package audit

import (
	"slices"
	"strings"

	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/backend"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func (r *review) checkMissingPolicies() {
	exists := func(name string) bool { return r.State.Policies[name] != nil }
	for _, holder := range r.holders() {
		missing := slices.DeleteFunc(slices.Clone(holder.policies), exists)
		if len(missing) == 0 {
			continue
		}
		detail := "It holds " + strings.Join(missing, ", ") + ", which does not exist. "
		if r.Server.Evaluation.FailsClosed {
			detail += "So it is refused everything, and gets its other rights back with the fix."
		} else {
			detail += "Any Deny in it is gone, and a new policy of that name would apply at once."
		}
		steps := []step{{verb: "policy detach", args: missing, flags: []string{"--" + holder.Type, holder.Name}}}
		if holder.Type != typeUser && holder.Type != access.TypeGroup {
			// Only the whole setting can be replaced, and that takes secrets which the server does not show.
			steps = nil
			for _, name := range missing {
				steps = append(steps, step{verb: "policy create", args: []string{name, name + ".json"}})
			}
		}
		r.addWithSteps(Finding{
			Rule:     MissingPolicy,
			Severity: Medium,
			Type:     holder.Type,
			Subject:  holder.Name,
			Detail:   detail,
			Facts:    missing,
		}, steps)
	}
}

func (r *review) checkUnusedPolicies() {
	if r.RolesHidden {
		r.unseen = append(r.unseen, "Not seen: which policies are unused, as a role may hold any.")
		return
	}
	if len(r.State.KeysOfRemovedDirectory()) > 0 {
		r.unseen = append(r.unseen, "Not seen: which policies are unused, as a key from a removed directory may hold any.")
		return
	}
	if r.Settings.NamesPolicies() {
		r.unseen = append(r.unseen, "Not seen: which policies an identity provider's claims really name. "+
			"Each that a claim can name counts as used, and as a role.")
	}
	used := map[string]bool{}
	for _, holder := range r.holders() {
		for _, name := range holder.policies {
			used[name] = true
		}
	}
	for _, signIn := range r.SignIns {
		for _, name := range signIn.Policies {
			used[name] = true // A key keeps what a token's claims named, even without its provider.
		}
	}
	for name := range r.State.Policies {
		if used[name] || backend.BuiltinNames.Has(name) {
			continue
		}
		r.addWithSteps(Finding{
			Rule:     UnusedPolicy,
			Severity: Low,
			Type:     TypePolicy,
			Subject:  name,
			Detail:   "No user, group or role holds it.",
		}, []step{{verb: "policy remove", args: []string{name}, edit: "Remove the policy " + name + "."}})
	}
}

func disableUser(name string) step {
	return step{verb: "user disable", args: []string{name}, edit: "Remove the user " + name + "."}
}

func (r *review) checkEmptyIdentities() {
	for name, user := range r.State.Users {
		identity := access.Identity{Type: typeUser, Name: name}
		if user.LDAP || user.Superseded {
			continue // It cannot be disabled, and MinIO gives it nothing.
		}
		if user.Status != iam.Enabled || len(user.Policies) > 0 || len(r.policiesOf(identity)) > 0 {
			continue
		}
		if r.servedByName(identity) || slices.ContainsFunc(r.keysOf[name], r.servedByName) {
			continue
		}
		r.addWithSteps(Finding{
			Rule: EmptyIdentity, Severity: Low, Type: typeUser, Subject: name,
			Detail: "It can sign in, but holds no policy, either itself or through a group.",
		}, []step{disableUser(name)})
	}
	if r.Settings.NamesGroups() || r.RolesHidden && r.Server.Evaluation.ClaimsNameGroups {
		return // An identity provider's users get a group's policies without being its members.
	}
	for name, group := range r.State.Groups {
		if len(group.Members) == 0 && !group.LDAP && !group.Superseded {
			r.addWithSteps(Finding{
				Rule: EmptyIdentity, Severity: Low, Type: access.TypeGroup, Subject: name, Detail: "It has no members.",
				Facts: group.Policies,
			}, []step{{verb: "group remove", args: []string{name}, edit: "Remove the group " + name + "."}})
		}
	}
}

// servedByName reports whether a bucket gives an identity something by a statement that is not for everybody.
func (r *review) servedByName(identity access.Identity) bool {
	caller, anybody := principalOf(identity), principalOf(anonymous())
	names := func(statement policy.Statement) bool {
		return statement.CoversPrincipal(r.Server, &caller) && !statement.CoversPrincipal(r.Server, &anybody)
	}
	return slices.ContainsFunc(r.rights[identity].Rights, func(right access.Right) bool {
		return slices.ContainsFunc(statementsOf(r.State.Buckets[right.Example.Bucket].Policy, policy.Allow), names)
	})
}
