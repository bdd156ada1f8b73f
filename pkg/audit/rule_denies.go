package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rcadm/rcadm/internal/phrase"
	"github.com/rcadm/rcadm/pkg/access"
	"github.com/rcadm/rcadm/pkg/iam"
	"github.com/rcadm/rcadm/pkg/policy"
)

func statementsOf(document *policy.Document, effect policy.Effect) []policy.Statement {
	if document == nil {
		return nil
	}
	differs := func(statement policy.Statement) bool { return statement.Effect != effect }
	return slices.DeleteFunc(slices.Clone(document.Statements), differs)
}

// checkDefeatedDenies reports each policy that denies its holders something that a bucket serves them all the same.
func (r *review) checkDefeatedDenies() {
	allows := func(bucket iam.Bucket) bool { return len(statementsOf(bucket.Policy, policy.Allow)) > 0 }
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.State.Buckets)), allows) {
		return
	}
	denying := map[string][]access.Identity{}
	for name, document := range r.State.Policies {
		if len(statementsOf(document, policy.Deny)) > 0 {
			denying[name] = nil
		}
	}
	for identity := range r.sets {
		switch {
		case isPrincipal(identity):
			for _, name := range r.policiesOf(identity) {
				if holders, denies := denying[name]; denies {
					denying[name] = append(holders, identity)
				}
			}
		case identity.Type == typeKey && r.works(r.State.ServiceAccounts[identity.Name]):
			r.checkDenies(typeKey, identity.Name, r.State.ServiceAccounts[identity.Name].Policy, identity)
		}
	}
	for name, holders := range denying {
		r.checkDenies(TypePolicy, name, r.State.Policies[name], holders...)
	}
}

// checkDenies looks for requests that are denied and yet served. Those are what a bucket serves beyond the rights
// of a caller who may do everything but what is denied.
func (r *review) checkDenies(kind, name string, document *policy.Document, holders ...access.Identity) {
	denies := statementsOf(document, policy.Deny)
	if len(denies) == 0 || len(holders) == 0 {
		return
	}
	everything := policy.Statement{
		Effect: policy.Allow, Resources: []string{bucketARN + "*"},
		Actions: append(r.Server.Evaluation.GrantedOnlyByName.List(), "s3:*"),
	}
	undenied := r.setsWith(append(slices.Clone(denies), everything), nil, holders)
	unsigned := map[access.Identity]access.Set{}
	for identity := range undenied {
		unsigned[identity] = r.sets[anonymous()]
	}
	finding := Finding{Rule: DefeatedDeny, Severity: Medium, Type: kind, Subject: name}
	var ways []string
	look := func(served map[access.Identity]access.Set, manner string, callers func(access.Change) []access.Identity) {
		var defeated []access.Right
		for _, change := range r.engine.CompareAll(undenied, served) {
			if change.Doubt != "" {
				r.unseen = append(r.unseen,
					"Not seen: whether a bucket defeats each Deny of the "+kind+" "+name+", as "+change.Doubt+".")
			}
			for _, right := range where(change.Gains, onBucketWithPolicy(r.State)) {
				defeated = append(defeated, right)
				finding.buckets = append(finding.buckets, right.Example.Bucket)
				for _, caller := range callers(change) {
					r.dropAllows(right.Example.Bucket, principalOf(caller))
				}
			}
		}
		if len(defeated) == 0 {
			return
		}
		ways = append(ways, manner+": "+describe(defeated))
		for _, fact := range factsOf(defeated) {
			finding.Facts = append(finding.Facts, fact+", "+manner)
		}
		if slices.ContainsFunc(defeated, changesSomething) {
			finding.Severity = High
		}
	}
	look(unsigned, "without signing", func(access.Change) []access.Identity { return []access.Identity{anonymous()} })
	if r.Server.BucketPolicies.AllowServesSigned {
		signed := r.setsWith(denies, r.State.Buckets, holders)
		look(signed, "with a signature", func(change access.Change) []access.Identity { return change.Identities })
	}
	r.unseen = iam.NameSet(r.unseen)
	if len(ways) == 0 {
		return
	}
	finding.buckets = iam.NameSet(finding.buckets)
	finding.Detail = "A bucket's policy serves what this denies, " + strings.Join(ways, "; and ") + "."
	r.add(finding)
}

// checkLogins reports the policies that keep some of a directory's people out by their login.
func (r *review) checkLogins() {
	var barring []string
	for _, holder := range r.holders() {
		for _, name := range holder.policies {
			if iam.IsDN(holder.Name) && r.State.Policies[name].BarsByLogin() {
				barring = append(barring, name)
			}
		}
	}
	if barring = iam.NameSet(barring); len(barring) > 0 {
		r.add(Finding{
			Rule: DefeatedDeny, Severity: High, Type: TypeServer, Subject: "logins", Facts: barring,
			Detail: "A person escapes a test of the login by typing it in another way. Test the DN, as ldap:user, in " +
				phrase.Some(barring, shown) + ".",
		})
	}
}

// checkEscapes reports each bucket whose Deny names users who get past it by a session.
func (r *review) checkEscapes() {
	users, served, facts := map[string][]string{}, map[string][]access.Right{}, map[string][]string{}
	for _, change := range r.engine.Escapes(r.Snapshot) {
		if change.Doubt != "" {
			r.unseen = iam.NameSet(r.unseen, r.EscapeNotes())
		}
		for _, right := range change.Gains {
			name := right.Example.Bucket
			served[name] = append(served[name], right)
			for _, user := range change.Identities {
				users[name] = append(users[name], user.Name)
				for _, fact := range factsOf([]access.Right{right}) {
					facts[name] = append(facts[name], fact+", by a session of "+user.Name)
				}
			}
		}
	}
	for name, rights := range served {
		const detail = "Its Deny names %s, and binds no session or key of theirs, which may %s. " +
			`Deny the principal "*" with a condition on aws:username instead.`
		finding := Finding{
			Rule: DefeatedDeny, Severity: Medium, Type: TypeBucket, Subject: name, Facts: facts[name],
			Detail: fmt.Sprintf(detail, phrase.Some(iam.NameSet(users[name]), shown), describe(rights)),
		}
		if slices.ContainsFunc(rights, changesSomething) {
			finding.Severity = High
		}
		r.add(finding)
	}
}

func onBucketWithPolicy(state *iam.State) func(access.Right) bool {
	return func(right access.Right) bool { return state.Buckets[right.Example.Bucket].Policy != nil }
}

// setsWith returns the sets that the holders, and the keys of those that are users, would have with only these
// statements and buckets. They keep their names and groups, which the statements may test.
func (r *review) setsWith(
	statements []policy.Statement, buckets map[string]iam.Bucket, holders []access.Identity,
) map[access.Identity]access.Set {
	const name = "policy"
	state := iam.NewState()
	state.Policies[name] = &policy.Document{Version: policy.Version, Statements: statements}
	state.Buckets = buckets
	snapshot := &access.Snapshot{Server: r.Server, State: state}
	addUser := func(userName string) {
		user := r.State.Users[userName]
		user.Name, user.Status, user.Superseded, user.Policies = userName, iam.Enabled, false, []string{name}
		state.Users[userName] = user
		for _, group := range user.Groups {
			if _, added := state.Groups[group]; !added {
				state.Groups[group] = iam.Group{Name: group, Status: iam.Enabled}
			}
		}
	}
	wanted := map[access.Identity]bool{}
	addKey := func(identity access.Identity) {
		key := r.State.ServiceAccounts[identity.Name]
		key.Policy, key.ImpliedPolicy = nil, true
		state.ServiceAccounts[identity.Name], wanted[identity] = key, true
	}
	for _, holder := range holders {
		wanted[holder] = true
		switch holder.Type {
		case access.TypeRole:
			snapshot.Roles = append(snapshot.Roles, access.Role{Name: holder.Name, Policies: []string{name}})
		case access.TypeLDAPGroup:
			group := iam.Group{Name: holder.Name, Status: iam.Enabled, LDAP: true, Policies: []string{name}}
			state.Groups[holder.Name] = group
		case typeKey:
			addUser(holder.Parent)
			addKey(holder)
		default:
			addUser(holder.Name)
			for _, key := range r.keysOf[holder.Name] {
				if r.works(r.State.ServiceAccounts[key.Name]) {
					addKey(key)
				}
			}
		}
	}
	sets := snapshot.Sets()
	maps.DeleteFunc(sets, func(identity access.Identity, _ access.Set) bool { return !wanted[identity] })
	return sets
}
