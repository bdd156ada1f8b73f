package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/client"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

// roles are the sets of policies that plugin and OpenID sessions get. No user or group shows that they are in use.
type roles struct {
	// policies has each role as it is before the run, and as it is after.
	policies [][]string
	// byClaim is set when a token's claim may name any policies.
	byClaim bool
	// held lists the policies that a role has in force once the run is over.
	held []string
	// pending means that the server has roles in force that it does not show.
	pending   bool
	providers []client.Provider
}

// readRoles leaves out those that the caller may not read.
func (p *plan) readRoles(ctx context.Context) (roles, error) {
	settings := p.signIns
	if settings == nil {
		current, err := readSignIns(ctx, p.current.admin)
		if err != nil {
			return roles{}, err
		}
		settings = &signInPlan{serverSignIns: current, desired: current.all}
	}
	found := roles{pending: settings.hidesInForce, providers: settings.desired.providers()}
	for _, id := range signInIDs(settings.all, settings.stored, settings.desired) {
		for _, entry := range []signIn{settings.all[id], settings.stored[id], settings.desired[id]} {
			found.policies = append(found.policies, entry.policies())
			found.byClaim = found.byClaim || entry.exists() && len(entry.policies()) == 0
		}
		found.held = append(found.held, settings.desired[id].policies()...)
		if !settings.manages(id) {
			found.held = append(found.held, settings.stored[id].policies()...)
		}
		if p.settingsWait() {
			found.held = append(found.held, settings.all[id].policies()...)
		}
	}
	return found, nil
}

// protectRoles keeps the policies of roles from being pruned, and from allowing too much between two edits.
// It reads the roles only if the changes could bear on one.
func (p *plan) protectRoles(ctx context.Context) error {
	if err := p.orderRoleChanges(); err != nil {
		return err
	}
	deleted, edited := p.policiesTo(Delete), p.policiesTo(Update)
	mayMoveDeny := len(edited) > 1 && slices.ContainsFunc(edited, p.changesDenies)
	// Settings that are at hand cost nothing to check.
	mayAdmitStrangers := p.signIns != nil || slices.ContainsFunc(edited, p.testedClaims)
	if len(deleted) == 0 && !mayMoveDeny && !mayAdmitStrangers {
		return nil
	}
	found, err := p.readRoles(ctx)
	if err != nil {
		return err
	}
	if err := p.checkEditsAdmitNoStrangers(found.providers); err != nil {
		return err
	}
	if found.pending && len(deleted) > 0 {
		found.held = deleted
		p.exceptions.addf("not pruned until the server is restarted: policies, since its roles cannot all be seen")
	}
	p.keepPolicies(common(deleted, found.held), heldByRole)
	p.keepPolicies(common(p.policiesTo(Delete), p.claimedDenies()), "their Denies bind the keys of OpenID users")
	if found.byClaim || found.pending {
		found.policies = append(found.policies, edited)
	}
	for _, role := range found.policies {
		combined := common(edited, role)
		if len(combined) > 1 {
			p.editedInSteps = iam.NameSet(p.editedInSteps, slices.DeleteFunc(combined, func(name string) bool {
				return !p.changesDenies(name)
			}))
		}
	}
	return p.validateEditsInSteps()
}

const heldByRole = "a plugin or OpenID role has them"

func (p *plan) policiesTo(action Action) (names []string) {
	for _, change := range p.changes {
		if change.Kind == KindPolicy && change.Action == action {
			names = append(names, change.Name)
		}
	}
	return names
}

// testedClaims reports whether a policy's present text has a condition on a token's claims.
func (p *plan) testedClaims(name string) bool {
	return slices.ContainsFunc(p.current.Policies[name].Statements, func(statement policy.Statement) bool {
		return slices.ContainsFunc(statement.Conditions, func(condition policy.Condition) bool {
			return strings.HasPrefix(condition.Key, "jwt:")
		})
	})
}

func common(names, others []string) []string { return iam.Without(names, iam.Without(names, others)) }

// claimedDenies returns the policies with a Deny that a token's claims gave to a key which will still work.
func (p *plan) claimedDenies() []string {
	var names []string
	for accessKey, signIn := range p.current.SignIns {
		if key, stays := p.desired.ServiceAccounts[accessKey]; stays && client.Works(key, p.current.readAt) {
			names = append(names, signIn.Policies...)
		}
	}
	return slices.DeleteFunc(iam.NameSet(names), func(name string) bool { return !p.current.Policies[name].HasDeny() })
}

func (p *plan) keepPolicies(names []string, reason string) {
	for _, name := range names {
		p.desired.Policies[name] = p.current.Policies[name]
	}
	p.changes = slices.DeleteFunc(p.changes, func(change Change) bool {
		return change.Kind == KindPolicy && slices.Contains(names, change.Name)
	})
	if len(names) > 0 {
		p.notes.addf("these policies are kept, since %s: %s", reason, phrase.Some(names, namesShown))
	}
}

func (p *plan) changesDenies(name string) bool {
	return !policy.Equal(deniesOf(p.current.Policies[name]), deniesOf(p.desired.Policies[name]))
}

func deniesOf(document *policy.Document) *policy.Document {
	denies := &policy.Document{Version: policy.Version}
	for _, statement := range document.Statements {
		if statement.Effect == policy.Deny {
			statement.Sid = "" // It could clash with one in the document that these are added to.
			denies.Statements = append(denies.Statements, statement)
		}
	}
	return denies
}

// interimPolicies returns a policy's old and new text, each with the Denies of the other as well.
func (p *plan) interimPolicies(name string) (old, edited *policy.Document) {
	before := p.current.Policies[name]
	after := p.desired.Policies[name]
	return policy.Merge(before, deniesOf(after)), policy.Merge(after, deniesOf(before))
}

func (p *plan) validateEditsInSteps() error {
	for _, name := range p.editedInSteps {
		old, edited := p.interimPolicies(name)
		if p.validateDocument(old, policy.MaxSize) != nil || p.validateDocument(edited, policy.MaxSize) != nil {
			return iam.Errorf(iam.Conflict,
				"the policy %s cannot be changed safely together with the others of its role", name).
				WithHint("Change one of the role's policies at a time.")
		}
	}
	return nil
}

// orderEditsInSteps protects sessions, which cannot be suspended as users can. Every new Deny comes into force before
// any Allow changes, and every old one stays until all have.
func (p *plan) orderEditsInSteps(steps *schedule) {
	for _, name := range p.editedInSteps {
		old, edited := p.interimPolicies(name)
		for _, planned := range steps.phases {
			for i := range planned {
				if planned[i].operation == opPutPolicy && planned[i].name == name {
					planned[i].interim = edited
				}
			}
		}
		steps.add(phaseAddRoleDenies, step{operation: opPutPolicy, name: name, interim: old})
		steps.add(phaseDropRoleDenies, step{operation: opPutPolicy, name: name})
	}
}
